"""Who is running or has just died, noticed by events and read through /proc."""
