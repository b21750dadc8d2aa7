"""A survey in a terminal: for each workload, one row a group of nodes."""

from __future__ import annotations

from collections.abc import Iterator

from rich.padding import Padding
from rich.text import Text

from cudafloor.decisions.survey import Group, Survey, WorkloadOnGroup
from cudafloor.inputs.text import counted, first_few, printable
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.tables import Tables
from cudafloor.render.summary import gap_rows
from cudafloor.render.terminal import grid, heading, show, status_text
from cudafloor.verdict.status import Status

_MOST_NODES = 6


def print_survey(survey: Survey, tables: Tables) -> None:
    parts: list[Text | Padding] = []
    for position, workload in enumerate(survey.workloads):
        table = grid(2)
        for group in sorted(survey.groups, key=lambda group: group.verdicts[position].status.rank):
            verdict = group.verdicts[position]
            table.add_row(status_text(verdict.status), Text("\n").join(_lines(group, verdict)))
        parts += [*heading(workload, tables), Text(), Padding.indent(table, 2), Text()]
    if survey.without_gpus:
        parts.append(Text(f"Skipped because they have no GPU: {first_few(survey.without_gpus, _MOST_NODES)}", "dim"))
    if survey.status is Status.FAILS:
        parts.append(Text("`cudafloor needs` shows where it runs, and prints a node affinity or a Slurm constraint."))
    show(*parts, Text("Status: ", "bold") + status_text(survey.status))


def _lines(group: Group, verdict: WorkloadOnGroup) -> Iterator[Text]:
    hardware = ", ".join(filter(None, (f"driver {group.driver.label}" if group.driver else "", *group.gpus)))
    count = counted(len(group.nodes), "node")
    yield Text.assemble(
        (f"{count}{f' with {hardware}' if hardware else ''}: ", "bold"), first_few(group.nodes, _MOST_NODES)
    )
    if verdict.status is Status.UNKNOWN and not verdict.gaps:
        yield Text(verdict.why)
    for finding in verdict.findings:
        if finding.severity is not Severity.NOTE:
            yield Text(printable(f"{finding.reason}: {finding.message}", 2000))
            yield Text.assemble(("Fix: ", "bold"), printable(finding.fix, 2000))
    for row in gap_rows([("", verdict.gaps)]):
        yield Text(f"Not checked: {row.links} ({row.cause}). {row.message} {row.remedy}", "dim")
    if verdict.lowest_driver:
        yield Text(f"Lowest driver that would work: {verdict.lowest_driver.label}")
    elif verdict.status is Status.FAILS:
        yield Text("No known driver would work.")
    if group.broken:
        yield Text(f"Broken for every workload: {first_few(group.broken, _MOST_NODES)}", "yellow")
