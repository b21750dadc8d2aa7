"""The card: facts with their verdicts in words, as JSON and as the Python API."""
