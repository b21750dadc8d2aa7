"""All that cudafloor knows about CUDA: pure functions of a card and the tables."""
