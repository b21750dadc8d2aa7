"""`plan --security` in a terminal: one row for each release in use, the worst first."""

from __future__ import annotations

from rich.padding import Padding
from rich.text import Text

from cudafloor.decisions.security import ReleaseInUse, SecurityReport
from cudafloor.inputs.text import counted, first_few
from cudafloor.knowledge.exposure import Exposure
from cudafloor.knowledge.tables.advisories import Product
from cudafloor.render.terminal import grid, show, status_text
from cudafloor.verdict.status import Status

_MOST_NODES = 6
_NAMES = {Product.DRIVER: "driver", Product.TOOLKIT: "Container Toolkit"}


def print_security(report: SecurityReport, is_verbose: bool) -> None:
    def listed(nodes: list[str]) -> str:
        return f"{counted(len(nodes), 'node')}: {first_few(nodes, len(nodes) if is_verbose else _MOST_NODES)}"

    table = grid(2)
    for release in report.releases:
        table.add_row(
            Text(f"{_NAMES[release.product]} {release.version}", "bold"), _details(release, listed(release.nodes))
        )
    by_cause: dict[str, list[str]] = {}
    for name, why in report.not_known.items():
        by_cause.setdefault(why, []).append(name)
    for why, names in by_cause.items():
        table.add_row(status_text(Status.UNKNOWN), Text(f"{why}\n{listed(names)}"))
    show(
        Padding.indent(table, 2),
        Text(f"\nBulletins after {report.advisories_until} are not known; `cudafloor generate advisories` adds them."),
        Text.assemble(("Status: ", "bold"), status_text(report.status), f". {_totals(report)}"),
    )


def _details(release: ReleaseInUse, nodes: str) -> Text:
    if not release.cves:
        return Text.assemble(("no known vulnerability", "green"), f"\n{nodes}")
    return Text.assemble((_needs(release.exposure), "bold red"), f", for {release.exposure.worst}\n{nodes}")


def _needs(exposure: Exposure) -> str:
    """Return what a vulnerable release is to be replaced with."""
    if exposure.fixed_in:
        return f"needs {exposure.fixed_in}"
    return "needs another branch" if exposure.product is Product.DRIVER else "has no fix yet"


def _totals(report: SecurityReport) -> str:
    nodes = {*report.not_known, *(node for release in report.releases for node in release.nodes)}
    return f"Exposed: {len(report.exposed)} of {counted(len(nodes), 'node')}."
