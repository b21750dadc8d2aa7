"""Roots to read from: a directory on disk, or a stack of layers."""
