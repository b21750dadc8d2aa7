"""The config file, and the connections that its sections describe."""
