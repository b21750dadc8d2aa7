"""Runs the checks, weighs what they yield, and turns that into a status."""
