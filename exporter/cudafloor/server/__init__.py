"""The exporter: a refresh loop that renders on change, and HTTP that only hands out the result."""
