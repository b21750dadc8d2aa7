"""What `plan --security` answers: which nodes have a vulnerable driver or toolkit, and which release each needs."""

from __future__ import annotations

import datetime

import msgspec

from cudafloor.decisions.evidence import Fleet
from cudafloor.inputs.text import printable
from cudafloor.knowledge.exposure import Exposure, exposures_of
from cudafloor.knowledge.tables import Tables
from cudafloor.knowledge.tables.advisories import Product
from cudafloor.verdict.status import Status

FORMAT = 1


class ReleaseInUse(msgspec.Struct, frozen=True):
    """The nodes that have one release."""

    product: Product
    version: str
    score: float
    cves: dict[str, float]
    fixed_in: str | None
    nodes: list[str]

    @property
    def exposure(self) -> Exposure:
        return Exposure(self.product, self.version, self.cves, self.fixed_in)


class SecurityReport(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    status: Status
    prometheus_error: str | None = None
    time: float | None = None
    node_label: str
    advisories_until: datetime.date | None
    releases: tuple[ReleaseInUse, ...] = ()
    not_known: dict[str, str] = {}
    """Why, by node."""

    @property
    def exposed(self) -> list[str]:
        return sorted({node for release in self.releases if release.cves for node in release.nodes})


def security_report(fleet: Fleet, node_label: str, tables: Tables, today: datetime.date) -> SecurityReport:
    """Return the releases in use, the worst first. A node whose driver cannot be seen is not known."""
    releases: dict[tuple[Product, str], ReleaseInUse] = {}
    not_known = {}
    for name, node in fleet.nodes.items():
        if node.problem or not node.host:
            not_known[name] = printable(node.problem or "")
            continue
        host = fleet.contents.host(node.host).host
        if host.platform:
            not_known[name] = f"the bulletins for its platform, {host.platform}, are not in the table"
        elif host.driver is msgspec.UNSET or (not host.driver and (host.gpus_on_bus or host.installed_driver)):
            not_known[name] = "no driver is seen to be loaded"
        for each in exposures_of(host, tables, today):
            first = ReleaseInUse(each.product, printable(each.version), each.score, each.cves, each.fixed_in, [])
            releases.setdefault((each.product, each.version), first).nodes.append(name)
    ranked = tuple(sorted(releases.values(), key=lambda each: (-each.score, str(each.product), each.version)))
    if any(each.cves for each in ranked):
        status = Status.FAILS
    else:
        status = Status.UNKNOWN if not_known or not fleet.nodes else Status.OK
    return SecurityReport(
        status=status,
        time=fleet.time,
        node_label=node_label,
        advisories_until=tables.advisories_until,
        releases=ranked,
        not_known=not_known,
    )
