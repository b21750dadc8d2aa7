"""Measurements against peers: docs/performance.md."""
