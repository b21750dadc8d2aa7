"""The card in a terminal. It has no colour if NO_COLOR is set, and neither colour nor wrapping in a pipe.

The other commands lay their text out with rich. Importing that would add a fifth to the time of a `check`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click

from cudafloor.knowledge.reason_row import Severity
from cudafloor.render.summary import STATUS_COLOURS, Summary
from cudafloor.verdict.status import STATUS_WORDS, Status

_SEVERITY_COLOURS = {Severity.FATAL: "red", Severity.RISK: "yellow", Severity.NOTE: "cyan"}
_GAP = "  "
_NARROWEST_TEXT = 30


class _Line(NamedTuple):
    """Text that may be wrapped, after a bold start."""

    bold: str = ""
    text: str = ""
    colour: str | None = None
    is_dim: bool = False

    def styled(self) -> str:
        bold = click.style(self.bold, self.colour, bold=True) if self.bold else ""
        return bold + (click.style(self.text, dim=True) if self.is_dim else self.text)

    def wrapped(self, width: int | None) -> Iterator[_Line]:
        whole = self.bold + self.text
        if width is None or len(whole) <= width:
            yield self
            return
        import textwrap

        bold = self.bold
        for part in textwrap.wrap(whole, width, break_on_hyphens=False):
            yield self._replace(bold=part[: len(bold)], text=part[len(bold) :])
            bold = bold[len(part) :].lstrip()


class _Row(NamedTuple):
    labels: Sequence[_Line]
    lines: Sequence[_Line]


def print_summary(summary: Summary) -> None:
    is_terminal = sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))
    has_colour = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    text = "\n".join(_card(summary, _terminal_width() if is_terminal else None))
    encoding = sys.stdout.encoding
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), color=has_colour)


def _terminal_width() -> int:
    import shutil

    return shutil.get_terminal_size().columns


def _card(summary: Summary, width: int | None) -> Iterator[str]:
    host = [*summary.host, *([] if summary.workloads else [("Workloads", summary.without_workloads)])]
    yield from _table(
        [_Row([_Line(label)], [_Line(text=each) for each in text.split("\n")]) for label, text in host], "", width
    )
    workloads, findings = [], []
    for row in summary.workloads:
        lines = [_Line(text=line, is_dim=number > 0) for number, line in enumerate(row.lines)]
        workloads.append(_Row([_status(row.status), _Line(row.name)], lines))
    for each in summary.findings:
        lines = [_Line(each.subject, f": {each.reason}"), _Line(text=each.message), _Line("Fix: ", each.fix)]
        findings.append(_Row([_Line(each.severity.value, colour=_SEVERITY_COLOURS[each.severity])], lines))
    gaps = [
        _Row([], [_Line(gap.subject, f": {gap.links} ({gap.cause}). {gap.message} {gap.remedy}")])
        for gap in summary.gaps
    ]
    for title, rows in (("Workloads", workloads), ("Findings", findings), ("Not checked", gaps)):
        if rows:
            yield from ("", _Line(title).styled(), *_table(rows, _GAP, width))
    yield from ("", _Line("Status: ").styled() + _status(summary.status).styled())


def _status(status: Status) -> _Line:
    return _Line(STATUS_WORDS[status], colour=STATUS_COLOURS[status])


def _table(rows: Sequence[_Row], indent: str, width: int | None) -> Iterator[str]:
    """Labels are never wrapped, so that a name can be copied. Where they leave too little room, the text goes below."""
    widths = [max(len(label.bold) for label in column) for column in zip(*(row.labels for row in rows), strict=True)]
    margin = len(indent) + sum(widths) + len(_GAP) * len(widths)
    is_below = bool(widths and width and width - margin < _NARROWEST_TEXT)
    margin = len(indent + _GAP) if is_below else margin
    room = width and max(width - margin, 1)
    for row in rows:
        cells = (label.styled() + " " * (own - len(label.bold)) for label, own in zip(row.labels, widths, strict=True))
        start = indent + "".join(cell + _GAP for cell in cells)
        lines = [part.styled() for line in row.lines for part in line.wrapped(room)]
        yield (start if is_below else start + lines.pop(0)).rstrip()
        yield from ((" " * margin + line).rstrip() for line in lines)
