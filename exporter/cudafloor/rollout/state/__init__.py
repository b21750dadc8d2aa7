"""What one run knows. It lasts only as long as the run."""
