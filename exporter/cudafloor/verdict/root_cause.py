"""One cause, one fix: leaves out the findings that only follow from another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from cudafloor.checks.finding import Finding
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.reasons import Reason
from cudafloor.verdict.model import Verdict

_V = TypeVar("_V", bound=Verdict)


def with_root_causes(verdict: _V) -> _V:
    """Return the verdict without the findings that others explain, and with one driver in all of its fatal fixes."""
    if len(verdict.findings) < 2:
        return verdict
    roots = [each for each in verdict.findings if not any(_explains(other, each) for other in verdict.findings)]
    return replace(verdict, findings=tuple(_with_one_upgrade(roots)))


def _explains(cause: Finding, effect: Finding) -> bool:
    if cause.severity.rank > effect.severity.rank:
        return False
    if cause.name in effect.reason.row.follows_from:
        return cause.package == effect.package or None in (cause.package, effect.package)
    # The driver that meets a floor also ends the faults that need an older one.
    is_floor = cause.reason is Reason.DRIVER_BELOW_FLOOR and cause.is_fatal and effect.reason is not cause.reason
    floor, needed = _driver_asked_for(cause), _driver_asked_for(effect)
    return bool(is_floor and floor and needed and needed.branch <= floor.branch)


def _with_one_upgrade(findings: Sequence[Finding]) -> list[Finding]:
    """Following the fix of any fatal finding must end them all."""
    asked = {each: driver for each in findings if each.is_fatal and (driver := _driver_asked_for(each))}
    newest = max(asked.values(), default=None)
    return [each.with_details(upgrade_to=newest) if asked.get(each, newest) != newest else each for each in findings]


def _driver_asked_for(finding: Finding) -> DriverVersion | None:
    return DriverVersion.maybe(str(finding.needed)) if finding.reason.row.asks_for_driver and finding.needed else None
