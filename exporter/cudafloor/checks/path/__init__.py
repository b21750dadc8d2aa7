"""The checks of what only a started workload shows: its path to the GPU."""
