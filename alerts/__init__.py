"""Writes the Prometheus rule files from templates/ and a site's settings."""
