"""Where a bundle is read from: a running program, a search of a root, a path or a wheel."""
