"""One thin module for each command, and the config file."""
