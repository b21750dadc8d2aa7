"""How a run ended, as JSON and as a table."""

from __future__ import annotations

from typing import Any

from . import triage
from .ledger import Ledger, Notes, plain
from .remedy import as_text
from .schedule import Outcome, Place

FORMAT = 1
_COLUMNS = ("node", "from", "to", "outcome", "why")
_GOES_AHEAD = (Outcome.UPGRADED, Outcome.WOULD_CHANGE)


def build(ledger: Ledger) -> dict[str, Any]:
    run, schedule = ledger.run, ledger.peek()
    unfinished = (Outcome.SKIPPED, Outcome.DEFERRED)
    return {
        "format": FORMAT,
        "playbook": run.mode,
        "check": run.is_dry,
        "stopped": schedule.stopped and as_text(schedule.stopped),
        "complete": not schedule.stopped and not any(p.outcome in unfinished for p in schedule.places.values()),
        "nodes": [_row(name, place, ledger.notes(name)) for name, place in schedule.places.items()],
    }


def _row(name: str, place: Place, notes: Notes | None) -> dict[str, Any]:
    plan, work = (notes.plan, notes.work) if notes else (None, None)
    whys = [place.why, *(triage.remarks_on(plan) if plan and place.outcome in _GOES_AHEAD else ())]
    start = notes and notes.survey.loaded
    if work and place.resumed:
        start = (work.after if notes and notes.target == work.before["version"] else work.before)["version"]
    return {
        "node": name,
        "from": start,
        "to": notes and notes.target,
        "outcome": plain(place.outcome),
        "why": as_text("; ".join(filter(None, [*whys, *(notes.remarks if notes else ())]))),
        "waived": plain(plan.waived) if plan else [],
        "waivers": notes.settings.waivers if notes and plan and plan.waived else [],
    }


def table(report: dict[str, Any]) -> str:
    rows = [[column.upper() for column in _COLUMNS]]
    rows += [[node[column] or "-" * (column != "why") for column in _COLUMNS] for node in report["nodes"]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
