"""How a run ended, as JSON and as a table."""

from __future__ import annotations

import collections
import contextlib
import datetime
from pathlib import Path
from typing import Any

from ...module_utils import state_files
from ...module_utils.programs import StepError
from .. import triage
from ..package import counted, spelled
from ..state.ledger import Ledger, plain
from ..state.node import Node
from ..state.run_record import NodeOutcome, Place
from .text import as_text, grouped, iso_time, node_list, table

FORMAT = 1
_COLUMNS = ("from", "to", "outcome", "why")
_GOES_AHEAD = (NodeOutcome.UPGRADED, NodeOutcome.WOULD_CHANGE)


def build(ledger: Ledger) -> dict[str, Any]:
    run = ledger.read()
    rows = [_row(name, place, ledger.node(name)) for name, place in run.places.items()]
    return {
        "format": FORMAT,
        "playbook": run.mode,
        "check": run.is_dry,
        "user": run.started.user,
        "controller": run.started.controller,
        "started_at": iso_time(run.started.at),
        "ended_at": iso_time(run.ended_at),
        "stopped": run.stopped and as_text(run.stopped),
        "complete": not run.stopped and not run.named(NodeOutcome.SKIPPED, NodeOutcome.DEFERRED),
        "totals": dict(collections.Counter(row["outcome"] for row in rows).most_common()),
        "nodes": rows,
    }


def _row(name: str, place: Place, node: Node | None) -> dict[str, Any]:
    plan, work = (node.plan, node.work) if node else (None, None)
    whys = [place.why, *(triage.remarks_on(plan) if plan and place.outcome in _GOES_AHEAD else ())]
    start = node and node.survey.loaded
    if node and work and node.carries_on and place.outcome is not NodeOutcome.ABANDONED:
        start = (work.after if node.target == work.before["version"] else work.before)["version"]
    return {
        "node": name,
        "from": start,
        "to": node and node.target,
        "outcome": plain(place.outcome),
        "why": as_text("; ".join(filter(None, [*whys, *(node.remarks if node else ())]))),
        "started_at": iso_time(place.started_at),
        "ended_at": iso_time(None if place.started_at is None else place.ended_at),
        "canary": place.is_canary,
        "gpu_workloads": node and node.gpu_workloads,
        "gpu_workloads_in_use": node and node.gpu_workloads_in_use,
        "waived": plain(plan.waived) if plan else [],
        "excused": plain(plan.excused) if plan else [],
        "waivers": node.settings.waivers if node and plan and plan.waived else [],
    }


def as_table(report: dict[str, Any]) -> str:
    """Nodes that were not begun share a row where they share a reason."""
    keys = ((row["node"], (row["started_at"] and row["node"], row["outcome"], row["why"])) for row in report["nodes"])
    by_name = {row["node"]: row for row in report["nodes"]}
    rows = []
    for (_, outcome, why), names in grouped(keys).items():
        versions = ({by_name[name][column] or "-" for name in names} for column in ("from", "to"))
        rows.append(
            [node_list(names), *(each.pop() if len(each) == 1 else "various" for each in versions), outcome, why]
        )
    totals = ", ".join(f"{count} {outcome}" for outcome, count in report["totals"].items())
    began, ended = (datetime.datetime.fromisoformat(report[key]) for key in ("started_at", "ended_at"))
    summary = f"{counted(len(by_name), 'node')} in {spelled((ended - began).total_seconds())}: {totals}."
    return f"\n{table([column.upper() for column in ('node', *_COLUMNS)], rows)}\n\n{summary}"


def write(report: dict[str, Any], file: Path) -> None:
    """An earlier report stays, with the time of its writing in its name."""
    try:
        with contextlib.suppress(FileNotFoundError):
            written = datetime.datetime.fromtimestamp(file.stat().st_mtime, datetime.timezone.utc)
            file.rename(file.with_stem(f"{file.stem}-{written:%Y%m%dT%H%M%S.%fZ}"))
        state_files.write(file, report)
    except OSError as error:
        raise StepError(f"cannot write cudafloor_report_file {file}: {error.strerror}") from error
