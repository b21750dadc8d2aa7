"""Durations as Prometheus spells them."""

from __future__ import annotations

import re

from cudafloor.inputs.errors import InputError
from cudafloor.inputs.from_text import FromText

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 365 * 86400}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|[smhdwy]) ?", re.ASCII)


class Duration(FromText):
    """`15m`, `90s`, `1h30m`. A bare number is refused, since nothing says whether 15 is seconds or minutes."""

    __slots__ = ("seconds",)

    def __init__(self, text: str) -> None:
        written = text.strip().lower()
        if written != "0" and (not written or _PART.sub("", written)):
            raise InputError(f"{text[:40]!r} is not a duration such as 90s, 15m or 1h30m")
        self.seconds: float = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(written))

    def __str__(self) -> str:
        return f"{self.seconds:f}".rstrip("0").rstrip(".") + "s"


def spelled(seconds: float) -> str:
    """In the largest unit of which it has two: "90s", "40m", "24h", "7d". It is rounded down, so 23.9 hours is 23h."""
    unit = next((unit for unit in "dhm" if seconds >= 2 * _UNITS[unit]), "s")
    return f"{round(seconds) // _UNITS[unit]:.0f}{unit}"
