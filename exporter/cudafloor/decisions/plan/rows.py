"""A plan as rows: who must change what."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cudafloor.decisions.report import Entry, Plan
from cudafloor.verdict.status import Status

EFFECTS = ("breaks", "not_known", "risks", "waived", "mended", "still_failing")
"""The lists of a node's plan that concern the target, worst first."""
NODE_NOT_KNOWN = "node_not_known"


class PlanRow(NamedTuple):
    """One effect on one image, over all the nodes. With no image, it is about the nodes themselves."""

    owners: tuple[str, ...]
    effect: str
    image: str | None
    reason: str
    nodes: list[str]
    latest: Entry


def rows_of(plan: Plan, by_owner: bool = False) -> list[PlanRow]:
    """Return the rows, worst first. By owner, each has at most one, and an owner's rows follow each other."""
    rows = [row for effect in EFFECTS for row in _rows(plan, effect, by_owner)]
    rank = {owners: position for position, owners in reversed(list(enumerate(row.owners for row in rows)))}
    return sorted(rows, key=lambda row: rank[row.owners]) if by_owner else rows


def unknown_nodes(plan: Plan) -> list[PlanRow]:
    """Return a row for each cause that keeps nodes from being judged, unless an image's row shows it."""
    like: dict[str, list[str]] = {}
    for name, node in plan.nodes.items():
        if node.status is Status.UNKNOWN and not (node.known and node.not_known):
            like.setdefault(node.why, []).append(name)
    return [PlanRow((), NODE_NOT_KNOWN, None, "", names, Entry(None, "", message=why)) for why, names in like.items()]


def _rows(plan: Plan, effect: str, by_owner: bool) -> list[PlanRow]:
    like: dict[tuple[str, str | None, str], list[tuple[str, Entry]]] = {}
    for name, node in plan.nodes.items():
        for entry in getattr(node, effect):
            for owner in _owners(entry) if by_owner else [""]:
                like.setdefault((owner, entry.image, entry.reason), []).append((name, entry))
    rows = []
    for (owner, image, reason), places in like.items():
        owners = [owner] if by_owner else sorted({each for _, entry in places for each in entry.owners})
        latest = max((entry for _, entry in places), key=lambda entry: entry.last_seen or 0)
        rows.append(PlanRow(tuple(filter(None, owners)), effect, image, reason, [name for name, _ in places], latest))
    return sorted(rows, key=lambda row: (-len(row.nodes), row.image or "", row.reason, row.owners))


def _owners(entry: Entry) -> Iterator[str]:
    yield from entry.owners
    if entry.count > sum(entry.owners.values()):
        yield ""
