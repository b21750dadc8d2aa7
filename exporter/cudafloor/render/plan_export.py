"""A plan for other programs: a spreadsheet, Markdown, and Ansible's --limit."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator

from cudafloor.decisions.plan.rows import rows_of, unknown_nodes
from cudafloor.decisions.report import Plan
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.text import first_few, printable

_COLUMNS = ("owner", "effect", "image", "reason", "node_count", "nodes", "message", "fix")
_MOST_NODES = 5
# A formula, or what a spreadsheet would turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"""\s*[=+\-@'"]|[\d\s.,:/%e+-]+$|(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /-]?\d+)$""",
    re.IGNORECASE,
)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|~&$!#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.")
_NO_HOSTS = "!all"
"""Ansible takes an empty --limit for no limit, and would then upgrade every node."""
# What ansible/inventory/manager.py reads as more than one name. It splits no host:port and no IPv6 address.
_PATTERN = re.compile(r"^[!&~@]|[*?,\[\]\s]|^(all|ungrouped)$")
_HOST_AND_PORT = re.compile(r"[^:]+(:\d+)?|[\da-fA-F]*(:[\da-fA-F]*){2,7}")


def as_csv(plan: Plan, by_owner: bool) -> str:
    text = io.StringIO()
    rows = (
        [_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in _cells(plan, by_owner)
    )
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows([_COLUMNS, *rows])
    return text.getvalue()


def as_markdown(plan: Plan, by_owner: bool) -> str:
    head = [column.replace("_", " ").capitalize() for column in _COLUMNS]
    rows = (
        [_MARKDOWN_SYNTAX.sub(r"\\\g<0>", str(cell)) for cell in row] for row in _cells(plan, by_owner, _MOST_NODES)
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))


def as_limit(names: Iterable[str]) -> str:
    """Raises InputError."""
    lines = list(map(printable, names))
    for name in lines:
        if _PATTERN.search(name) or not _HOST_AND_PORT.fullmatch(name):
            raise InputError(f"Ansible would read the node {name[:80]!r} as a pattern; choose another --node-label")
    return "\n".join(lines) or _NO_HOSTS


def _cells(plan: Plan, by_owner: bool, most_nodes: int | None = None) -> Iterator[list[str | int]]:
    for row in (*rows_of(plan, by_owner), *unknown_nodes(plan)):
        nodes = first_few(row.nodes, most_nodes) if most_nodes else ", ".join(row.nodes)
        cells = (", ".join(row.owners), row.effect, row.image or "", row.reason, len(row.nodes), nodes)
        yield [printable(c, 30_000) if isinstance(c, str) else c for c in (*cells, row.latest.message, row.latest.fix)]


def _spreadsheet_text(cell: str) -> str:
    return f"'{cell}" if _NOT_TEXT.match(cell) else cell
