"""What a workload needs, in a terminal: GPU generations against driver branches, and what sets each limit."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cudafloor.decisions.needs import Cause
from cudafloor.decisions.needs_report import GpuNeeds, Limit, NeedsReport, WorkloadNeeds
from cudafloor.facts.workload import Workload
from cudafloor.inputs.text import first_few, printable
from cudafloor.knowledge.tables import Tables
from cudafloor.render.summary import STATUS_COLOURS
from cudafloor.render.terminal import grid, heading, show
from cudafloor.verdict.status import Status

_CELLS = {Status.OK: "ok", Status.AT_RISK: "risk", Status.UNKNOWN: "?", Status.FAILS: "no"}
_MOST_NAMED = 3
_Rows = dict[str, GpuNeeds]


def print_needs(report: NeedsReport, workloads: Sequence[Workload], tables: Tables, today: datetime.date) -> None:
    parts: list[Table | Text | Padding] = []
    for needs, workload in zip(report.workloads, workloads, strict=True):
        parts += [*heading(workload, tables), Text(), *_body(needs, workload, tables, today), Text()]
        if needs.architecture:
            parts += [Text(f"This build runs only on {printable(needs.architecture)} processors."), Text()]
    show(*parts[:-1])


def _body(needs: WorkloadNeeds, workload: Workload, tables: Tables, today: datetime.date) -> Iterator[Text | Padding]:
    if needs.error:
        yield Text(f"What it needs is not known. {needs.error}", STATUS_COLOURS[Status.UNKNOWN])
        return
    if workload.has_no_cuda and not any(gpu.limits or gpu.risks for gpu in needs.gpus):
        yield Text("It needs no particular driver or GPU.")
        return
    rows = _rows(needs.gpus)
    yield Padding.indent(_grid(rows, tables, today), 2)
    yield Padding.indent(Text("A branch that is not shown has the same result as the one to its left.", "dim"), 2)
    limits = _limits(rows, workload)
    if limits.row_count:
        yield from (Text("\nLimits", "bold"), Padding.indent(limits, 2))
        yield Text("\n`cudafloor check --driver BRANCH --gpu NAME` explains a cell, and gives the fix.", "dim")


def _rows(gpus: Sequence[GpuNeeds]) -> _Rows:
    """Models of one generation share a row if all that is said of them is the same."""
    groups: list[list[GpuNeeds]] = []
    for gpu in sorted(gpus, key=lambda gpu: (gpu.compute_capability is None, gpu.compute_capability)):
        alike = (g for g in groups if replace(gpu, name=g[0].name, compute_capability=g[0].compute_capability) == g[0])
        if group := next(alike, None):
            group.append(gpu)
        else:
            groups.append([gpu])
    return {_label(group): group[0] for group in groups}


def _label(group: list[GpuNeeds]) -> str:
    """Such as "Ampere (A100, A10)", with only one model for each capability where there are many."""
    firsts = [next(each) for _, each in itertools.groupby(group, lambda gpu: gpu.compute_capability)]
    names = [gpu.name for gpu in (group if len(group) <= _MOST_NAMED else firsts)]
    return f"{group[0].generation or 'Other'} ({', '.join(names)})"


def _grid(rows: _Rows, tables: Tables, today: datetime.date) -> Table:
    branches = _columns(rows, tables, today)
    table = Table.grid(padding=(0, 1))
    table.add_row(Text("GPU", "bold"), *(Text(f"R{branch}", "bold") for branch in branches), Text("Lowest", "bold"))
    for label, gpu in rows.items():
        cells = (Text(_CELLS[gpu.branches[branch]], STATUS_COLOURS[gpu.branches[branch]]) for branch in branches)
        table.add_row(Text(label), *cells, Text(f"R{gpu.lowest_branch}" if gpu.lowest_branch else "none", "bold"))
    return table


def _columns(rows: _Rows, tables: Tables, today: datetime.date) -> list[int]:
    """Every branch at which a verdict changes, the one before the first of those, and those in wide use."""
    branches = list(next(iter(rows.values())).branches)
    changes = [
        (before, branch)
        for before, branch in itertools.pairwise(branches)
        if any(gpu.branches[before] is not gpu.branches[branch] for gpu in rows.values())
    ]
    first = changes[0][0] if changes else branches[-1]
    long_term = (row.branch for row in tables.branches if row.type == "lts" and row.branch > first)
    supported = (row.branch for row in tables.supported_branches(today))
    return sorted({first, *(branch for _, branch in changes), *long_term, *supported})


def _limits(rows: _Rows, workload: Workload) -> Table:
    """One row for each limit, with the GPUs that it holds for."""
    labels: dict[tuple[str, str], list[str]] = {}
    for label, gpu in rows.items():
        for limit in gpu.limits:
            labels.setdefault((_where(limit, gpu), _causes(limit.causes, workload)), []).append(label)
        if gpu.risks:
            labels.setdefault(("at risk", _causes(gpu.risks, workload)), []).append(label)
    table = grid(2)
    for (where, causes), held in labels.items():
        on = "every GPU above" if len(held) == len(rows) > 1 else ", ".join(held)
        table.add_row(Text(where, "bold"), Text.assemble(causes, (f"\non {on}", "dim")))
    return table


def _where(limit: Limit, gpu: GpuNeeds) -> str:
    if limit.after and limit.before:
        return f"not between R{limit.after} and R{limit.before}"
    if limit.before and gpu.lowest_driver:
        return f"{gpu.lowest_driver.label} or newer"
    return f"R{limit.after} or older" if limit.after else "never runs"


def _causes(causes: Sequence[Cause], workload: Workload) -> str:
    """A line such as "torch 2.14.1: driver_below_floor" for the packages that have the same reasons."""
    labels = {package.name: package.label for bundle in workload.bundles for package in bundle.packages}
    packages: dict[str, list[str]] = {}
    for package in dict.fromkeys(cause.package for cause in causes if cause.package):
        reasons = ", ".join(cause.reason for cause in causes if cause.package == package)
        packages.setdefault(reasons, []).append(labels.get(package, package))
    lines = [f"{first_few(names, _MOST_NAMED)}: {reasons}" for reasons, names in packages.items()]
    return "\n".join(lines + [cause.reason for cause in causes if not cause.package]) or "not known"
