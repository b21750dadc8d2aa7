"""Which of NVIDIA's security bulletins apply to a release of the driver or of the Container Toolkit."""

from __future__ import annotations

import datetime
from collections.abc import Iterable

import msgspec

from cudafloor.facts.host import Host
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.tables import Tables
from cudafloor.knowledge.tables.advisories import Advisory, Cve, Product
from cudafloor.knowledge.tables.packages import is_at_least, release_numbers

_MOST_NAMED = 3
_Affliction = tuple[tuple[Cve, ...], str | None]
"""The vulnerabilities of one bulletin that a release has, and the release that fixes them, if there is one."""


class Exposure(msgspec.Struct, frozen=True):
    """The known vulnerabilities of one release."""

    product: Product
    version: str
    cves: dict[str, float] = {}
    """Each one's score, the worst first."""
    fixed_in: str | None = None
    """The lowest release that fixes them all. None also where no release of the driver's branch does."""

    @property
    def score(self) -> float:
        return max(self.cves.values(), default=0.0)

    @property
    def worst(self) -> str:
        """Such as "CVE-2026-24187 (8.8), CVE-2025-33219 (7.8) and 9 more"."""
        named = ", ".join(f"{cve} ({score:.1f})" for cve, score in list(self.cves.items())[:_MOST_NAMED])
        return f"{named} and {len(self.cves) - _MOST_NAMED} more" if len(self.cves) > _MOST_NAMED else named

    @property
    def warning(self) -> str:
        """What to say of a driver that is the target of a change."""
        fix = f"{self.fixed_in} fixes them" if self.fixed_in else "No release of its branch fixes them all"
        return f"The target {self.version} is itself vulnerable to {self.worst}. {fix}."


def exposures_of(host: Host, tables: Tables, today: datetime.date) -> list[Exposure]:
    """Return one for its loaded driver and one for its toolkit, where it has them, whether or not they have a CVE."""
    found = []
    if host.driver and not host.platform:  # WSL2 and Jetson have drivers, and bulletins, of their own
        found.append(driver_exposure(host.driver, tables, today))
    if host.container_toolkit:
        found.append(toolkit_exposure(host.container_toolkit, tables, today))
    return found


def driver_exposure(driver: DriverVersion, tables: Tables, today: datetime.date) -> Exposure:
    """A bare branch stands for its newest release, so it has only what no release of it fixes."""
    rows = _published(tables, Product.DRIVER, today)
    return _exposure(Product.DRIVER, driver.label, (_in_driver(row, driver, tables) for row in rows))


def toolkit_exposure(version: str, tables: Tables, today: datetime.date) -> Exposure:
    fixes = (
        (row, max(row.fixed_in, key=release_numbers, default=None))
        for row in _published(tables, Product.TOOLKIT, today)
    )
    found = ((row.cves, fix) for row, fix in fixes if not (fix and is_at_least(version, fix)))
    return _exposure(Product.TOOLKIT, version, found)


def _published(tables: Tables, product: Product, today: datetime.date) -> list[Advisory]:
    return [row for row in tables.advisories if row.product is product and row.date <= today]


def _in_driver(row: Advisory, driver: DriverVersion, tables: Tables) -> _Affliction:
    fixes = {fix.branch: fix for fix in map(DriverVersion.maybe, row.fixed_in) if fix}
    listed = {*fixes, *(branch for cve in row.cves for branch in cve.branches)}
    if driver.branch not in listed:
        return row.cves if _had_ended(driver.branch, row, listed, tables) else (), None
    fix = fixes.get(driver.branch)
    if fix and driver >= fix:
        return (), None
    return tuple(cve for cve in row.cves if driver.branch in (cve.branches or fixes)), str(fix) if fix else None


def _had_ended(number: int, row: Advisory, listed: set[int], tables: Tables) -> bool:
    """A bulletin leaves out the branches that get no more fixes, and also those that it does not affect.

    A short-lived branch gets no more once there is a newer one, whatever its date of end of life says.
    """
    branch = tables.branch(number)
    if branch and branch.end_of_life and branch.end_of_life < row.date:
        return True
    return (not branch or branch.type == "new_feature") and number < max(listed, default=0)


def _exposure(product: Product, version: str, found: Iterable[_Affliction]) -> Exposure:
    afflictions = [(cves, fix) for cves, fix in found if cves]
    ranked = sorted({(cve.score, cve.id) for cves, _ in afflictions for cve in cves}, reverse=True)
    fixes = [fix for _, fix in afflictions]
    fixed_in = max(fixes, key=release_numbers, default=None) if all(fixes) else None
    return Exposure(product, version, {cve: score for score, cve in ranked}, fixed_in)
