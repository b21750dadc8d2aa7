"""Reads the last lines of a failed workload's log. Only the name of an error signature leaves this package."""
