"""Nodes, times and tables as an operator reads them."""

from __future__ import annotations

import datetime
import itertools
import re
import time
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

import msgspec

from cudafloor.inputs.text import printable

_Key = TypeVar("_Key", bound=Hashable)
_WIDEST_COLUMN = 40


def as_text(why: str) -> str:
    """A cause may quote a name that any user of the node chose."""
    return printable(why, 8000)


def node_list(names: Iterable[str]) -> str:
    """In their order, with three or more in a row as an inventory writes them: gpu[01:08].example."""
    runs: list[list[str]] = []
    for name in names:
        if runs and name == _successor(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(itertools.chain.from_iterable([_range(run)] if run[2:] else run for run in runs))


def _parts(name: str) -> tuple[str, str, str]:
    """Around the last number of its first label."""
    match = re.fullmatch(r"([^.]*?)(\d+)([^.\d]*(?:\..*)?)", name)
    return (match[1], match[2], match[3]) if match else (name, "", "")


def _successor(name: str) -> str | None:
    start, number, end = _parts(name)
    return f"{start}{int(number) + 1:0{len(number)}}{end}" if number else None


def _range(run: Sequence[str]) -> str:
    start, first, end = _parts(run[0])
    return f"{start}[{first}:{_parts(run[-1])[1]}]{end}"


def grouped(pairs: Iterable[tuple[str, _Key]]) -> dict[_Key, list[str]]:
    """The nodes that share each value."""
    groups: dict[_Key, list[str]] = {}
    for name, value in pairs:
        groups.setdefault(value, []).append(name)
    return groups


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A first cell that is very long gets a line of its own."""
    cells = [heading, *rows]
    widths = [max(len(cell) for cell in column if len(cell) <= _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    lines = []
    for first, *rest in cells:
        if len(first) > _WIDEST_COLUMN:
            lines.append(first)
        row = [first if len(first) <= _WIDEST_COLUMN else "", *rest]
        lines.append("  ".join(map(str.ljust, row, widths)).rstrip())
    return "\n".join(lines)


def clock(at: float) -> str:
    """In the controller's time zone, with the date unless that is today."""
    when = time.localtime(at)
    return time.strftime("%H:%M" if when[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", when)


def iso_time(at: float | None) -> str | None:
    if at is None:
        return None
    return datetime.datetime.fromtimestamp(at, datetime.timezone.utc).isoformat(timespec="seconds")


def without_port(address: str) -> str:
    return re.sub(r"^(\[.*\]|[^:]*):\d+$", r"\1", address)


def plain(value: object) -> Any:
    """Return it as JSON's types."""
    return msgspec.to_builtins(value, enc_hook=str)
