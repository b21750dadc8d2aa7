"""Releases that NVIDIA's security bulletins list as vulnerable."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import HostSituation
from cudafloor.knowledge.exposure import exposures_of
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables.advisories import Product

_REASONS = {Product.DRIVER: Reason.DRIVER_VULNERABLE, Product.TOOLKIT: Reason.TOOLKIT_VULNERABLE}


def releases_are_not_vulnerable(situation: HostSituation) -> Iterator[Finding]:
    host, tables, today = situation.host, situation.tables, situation.today
    branch = host.driver.branch if host.driver else None
    others = tuple(f"R{row.branch}" for row in tables.supported_branches(today) if row.branch != branch)
    for exposure in exposures_of(host, tables, today):
        if exposure.cves:
            yield Finding.of(
                _REASONS[exposure.product],
                present=exposure.version,
                needed=exposure.fixed_in,
                worst=exposure.worst,
                branch=branch,
                supported=others,
            )
