"""The checks of a workload's own files."""
