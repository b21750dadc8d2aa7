"""`cudafloor plan`: what a driver would do to each node."""
