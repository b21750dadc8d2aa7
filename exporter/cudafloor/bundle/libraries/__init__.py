"""The CUDA libraries in a root: which there are, and which a compiled file needs."""
