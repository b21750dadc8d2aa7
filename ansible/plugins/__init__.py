"""Makes this folder one package for mypy and the unit tests."""
