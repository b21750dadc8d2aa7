"""What cudafloor knows about CUDA: the tables, and the catalogues of reasons and gaps."""
