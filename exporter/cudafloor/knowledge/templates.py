"""The templates in which the catalogues word a finding or a gap.

A template is a format string with choices. `[A|B]` becomes the first of its alternatives whose values are all present,
or nothing if there is none. Choices may be nested. A value of True is present and prints as nothing, so
`[{would}would run|runs]` is a condition. Values are put in last, so nothing in them is read as a template.
"""

from __future__ import annotations

import re
import string
from collections.abc import Mapping
from typing import NamedTuple

_INNERMOST_CHOICE = re.compile(r"\[([^][]*)\]")
_NAME = re.compile(r"\{(\w+)")
_MOST_NAMED = 4


class Words(NamedTuple):
    """What is wrong, and what to do about it: as templates, or filled in."""

    message: str
    fix: str

    def filled(self, values: Mapping[str, object]) -> Words:
        """Return both texts with these values. None, False and anything empty count as absent."""
        return Words(_fill(self.message, values), _fill(self.fix, values))


class _Formatter(string.Formatter):
    """Prints a tuple as "a, b and 7 more". With `:all` it leaves none out, and any other format is a separator."""

    def format_field(self, value: object, format_spec: str) -> str:
        if value is True or not _is_present(value):
            return ""
        if not isinstance(value, tuple):
            return str(value)
        if format_spec not in ("", "all"):
            return format_spec.join(map(str, value))
        *first, last = dict.fromkeys(map(str, value))
        if len(first) >= _MOST_NAMED and not format_spec:
            first, last = first[: _MOST_NAMED - 1], f"{len(first) + 2 - _MOST_NAMED} more"
        return f"{', '.join(first)} and {last}" if first else last


def _is_present(value: object) -> bool:
    return value is not None and value is not False and value not in ("", ())


def _fill(template: str, values: Mapping[str, object]) -> str:
    def chosen(choice: re.Match[str]) -> str:
        for alternative in choice[1].split("|"):
            if all(_is_present(values.get(name)) for name in _NAME.findall(alternative)):
                return alternative
        return ""

    while _INNERMOST_CHOICE.search(template):
        template = _INNERMOST_CHOICE.sub(chosen, template)
    return _Formatter().vformat(template, (), values)
