"""The card in a terminal. It has no colour if NO_COLOR is set, and neither colour nor wrapping in a pipe."""

from __future__ import annotations

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cudafloor.facts.workload import Workload
from cudafloor.inputs.text import printable
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.tables import Tables
from cudafloor.render.summary import GapLine, Summary, stack_lines
from cudafloor.verdict.status import STATUS_WORDS, Status

STATUS_STYLES = {Status.OK: "green", Status.AT_RISK: "yellow", Status.UNKNOWN: "magenta", Status.FAILS: "red"}
_SEVERITY_STYLES = {Severity.FATAL: "bold red", Severity.RISK: "bold yellow", Severity.NOTE: "cyan"}
_UNWRAPPED = 10_000


def print_summary(summary: Summary) -> None:
    host = grid(2)
    for label, text in summary.host:
        host.add_row(Text(label, "bold"), Text(text))
    workloads = grid(3)
    for row in summary.workloads:
        first, *rest = row.lines
        details = Text("\n").join([Text(first), *(Text(line, "dim") for line in rest)])
        workloads.add_row(status_text(row.status), Text(row.name, "bold"), details)
    findings = grid(2)
    for finding in summary.findings:
        body = Text.assemble((finding.subject, "bold"), f": {finding.reason}\n{finding.message}\n", ("Fix: ", "bold"))
        findings.add_row(Text(finding.severity.value, _SEVERITY_STYLES[finding.severity]), body + finding.fix)
    sections: list[Table | Text | Padding] = [host]
    if summary.workloads:
        sections += [Text("\nWorkloads", "bold"), Padding.indent(workloads, 2)]
    else:
        host.add_row(Text("Workloads", "bold"), Text(summary.without_workloads))
    if summary.findings:
        sections += [Text("\nFindings", "bold"), Padding.indent(findings, 2)]
    if summary.gaps:
        sections += [Text("\nNot checked", "bold"), Padding.indent(Text("\n").join(map(_gap, summary.gaps)), 2)]
    show(*sections, Text("\nStatus: ", "bold") + status_text(summary.status))


def _gap(row: GapLine) -> Text:
    return Text.assemble((row.subject, "bold"), f": {row.links} ({row.cause}). {row.message} {row.remedy}")


def heading(workload: Workload, tables: Tables) -> list[Text]:
    """The name of a path or image, and what it bundles."""
    return [Text(printable(workload.name), "bold"), *map(Text, stack_lines(workload, tables))]


def status_text(status: Status) -> Text:
    return Text(STATUS_WORDS[status], f"bold {STATUS_STYLES[status]}")


def grid(columns: int) -> Table:
    table = Table.grid(padding=(0, 2))
    for column in range(columns):
        table.add_column(overflow="fold", no_wrap=column == 0)
    return table


def line_width() -> int:
    return _console().width


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if console.no_color:  # rich would still send bold and dim
        console = Console(highlight=False, markup=False, emoji=False, color_system=None)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    return console


def show(*parts: Table | Text | Padding) -> None:
    console = _console()
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    text = "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    console.file.write(text.encode(console.encoding, "backslashreplace").decode(console.encoding))
