"""The image's own conditions on the host: NVIDIA_REQUIRE_*."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import Situation
from cudafloor.facts.host import Gpu
from cudafloor.knowledge.driver_support import DriverSupport
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.requirement_grammar import HostValues, Truth, evaluate

# The expressions of nvidia/cuda images have 180 terms, and many containers share one.
_evaluate = functools.lru_cache(maxsize=256)(evaluate)


def requirements_are_met(situation: Situation) -> Iterator[Finding]:
    require, driver = situation.workload.require, situation.driver
    if not require or not driver:
        return
    failures = (_failure(expression, situation, driver) for expression in require.in_force)
    if finding := next(filter(None, failures), None):
        yield finding.with_details(is_enforced=bool(require.enforced)).fatal_only_if(bool(require.enforced))


def _failure(expression: str, situation: Situation, host: DriverSupport) -> Finding | None:
    def outcome(gpu: Gpu) -> Truth:
        capability = gpu.compute_capability
        facts = HostValues(
            cuda=(host.cuda.major, host.cuda.minor) if host.cuda and host.exact else None,
            driver=host.version.parts,
            arch=(capability.major, capability.minor) if capability else None,
            brand=gpu.brand_token,
        )
        return _evaluate(expression, facts)

    given = situation.given if situation.given.gpus else situation.given._replace(gpus=(Gpu(),))
    failing = given.failing(lambda gpu: outcome(gpu) in (Truth.UNMET, Truth.INVALID))
    if not failing:
        return None
    gpu, severity = failing
    first, *rest = expression.split() or [""]
    return Finding.of(
        Reason.REQUIRE_UNMET,
        needed=first[:60],
        present=host.version,
        supported=host.cuda,
        gpu=gpu.name,
        has_alternatives=bool(rest),
        is_invalid=outcome(gpu) is Truth.INVALID,
    ).at_most(severity)
