"""Roots to read from: a folder on disk, a stack of layers, a wheel."""
