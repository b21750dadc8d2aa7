"""Searches text for the fixed strings of a table, in time that is linear in the text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TypeVar

from cudafloor.inputs.reading import convert
from cudafloor.knowledge.own_yaml import read_own_yaml

_T = TypeVar("_T")
# The limit bounds the work at each position. A string has at most two wildcards.
_WILDCARD = r"\S{0,80}?"


def has_any(text: str, strings: Iterable[str]) -> bool:
    """Return whether the text has one of the strings, in which `*` is up to 80 characters other than whitespace."""
    for string in strings:
        if "*" not in string:
            if string in text:
                return True
            continue
        parts = string.split("*")
        # Most strings fail the first test, so few are ever compiled.
        if all(part in text for part in parts) and re.search(_WILDCARD.join(map(re.escape, parts)), text):
            return True
    return False


def read_table(file_name: str, kind: type[_T]) -> _T:
    """Return the YAML file of that name in this directory, as `kind`."""
    return convert(read_own_yaml(os.path.join(os.path.dirname(__file__), file_name)), kind)
