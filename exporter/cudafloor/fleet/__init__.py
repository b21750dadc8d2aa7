"""Reads a fleet from Prometheus, and hands it to the decisions of plan and gate."""
