"""How a message names a setting: as a flag, or as whatever its user sets instead."""

from __future__ import annotations

from collections.abc import Callable

Spelling = Callable[[str], str]
"""Returns the user's name for a setting such as `look_back`."""


def as_flag(setting: str) -> str:
    if setting == "tables":
        return "the config file's `tables`"
    return f"--{setting.replace('_', '-')}"
