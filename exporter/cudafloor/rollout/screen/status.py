"""Where each node stands, by its own record."""

from __future__ import annotations

import collections
from collections.abc import Mapping

import msgspec

from cudafloor.inputs.text import counted
from cudafloor.rollout.stored.node_record import NodeRecord, Phase, Work
from cudafloor.rollout.text import as_text, clock, grouped, node_list, table

_HEADING = ("NODE", "PHASE", "LOADED", "FROM", "TO", "STARTED BY", "STARTED", "NOTE")


class NodeStatus(msgspec.Struct, frozen=True):
    phase: str
    loaded: str | None = None
    before: str | None = None
    target: str | None = None
    started_by: str | None = None
    started_at: float | None = None
    note: str = ""
    is_claimed: bool = False


def status_of(record: NodeRecord, loaded: str | None, now: float, is_claimed: bool) -> NodeStatus:
    """`now` is on the node's clock. FROM and TO are those of the upgrade, also once that is rolled back."""
    work, queued = record.work, record.queued
    note = "; ".join(_notes(record, now, is_claimed))
    if queued and not record.unfinished:
        started, before = queued.started, queued.origin or loaded
        return NodeStatus("queued", loaded, before, queued.target, str(started), started.at, note, is_claimed)
    if not work:
        return NodeStatus("none", loaded, note=note, is_claimed=is_claimed)
    versions = work.origin, work.destination
    return NodeStatus(_phase(work), loaded, *versions, str(work.started), work.started.at, note, is_claimed)


def _phase(work: Work) -> str:
    if work.stranded:
        return "stranded"
    return "rolled back" if work.is_reverting and work.phase is Phase.DONE else work.phase.value


def _notes(record: NodeRecord, now: float, is_claimed: bool) -> list[str]:
    work, notes = record.unfinished if record.queued else record.work, []
    if work and work.stranded:
        notes.append(f"in the phase {work.phase.value}: {work.stranded.rstrip('.')}")
    elif work and work.is_reverting:
        notes.append(f"rolling back to {work.target}: {work.why}" if work.is_unfinished else work.why)
    if work and work.evidence and (work.stranded or work.has_failed):
        notes.append(f"see {work.evidence}")
    if record.queued and not work and (setback := record.setback_on(record.queued.target)):
        notes.append(f"it has failed before: {setback}")
    if record.is_left_drained:
        notes.append("it is still drained")
    if record.unfinished and not record.unfinished.stranded and record.deadline and now > record.deadline:
        notes.append(f"overdue since {clock(record.deadline)}")
    if record.stop and is_claimed:
        notes.append(f"{record.stop} has asked its rollout to stop")
    if (record.queued or record.unfinished) and not is_claimed:
        notes.append("no rollout is running")
    return [note.rstrip(".") for note in notes]


def as_table(fleet: Mapping[str, NodeStatus]) -> str:
    rows = []
    for status, names in grouped(fleet.items()).items():
        started = clock(status.started_at) if status.started_at else None
        cells = (status.phase, status.loaded, status.before, status.target, status.started_by, started)
        rows.append([node_list(names), *(as_text(cell or "-") for cell in cells), as_text(status.note)])
    phases = collections.Counter(status.phase for status in fleet.values())
    totals = ", ".join(f"{count} {phase}" for phase, count in phases.most_common())
    return f"{table(_HEADING, rows)}\n\n{counted(len(fleet), 'node')}: {totals}."
