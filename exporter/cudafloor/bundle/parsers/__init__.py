"""Parsers: each turns one untrusted file into plain data, with bounded reads."""
