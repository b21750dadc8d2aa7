"""The image's own conditions on the host: NVIDIA_REQUIRE_*."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from cudafloor.card.finding import Finding, Severity
from cudafloor.card.host import Gpu
from cudafloor.rules.driver_support import DriverSupport
from cudafloor.rules.requirement_grammar import Facts, Outcome, evaluate
from cudafloor.rules.situation import Situation

# The expressions of nvidia/cuda images have 180 terms, and many containers share one.
_evaluate = functools.lru_cache(maxsize=256)(evaluate)


def requirements(situation: Situation) -> Iterator[Finding]:
    require, host = situation.workload.require, situation.host
    if not require or not host:
        return
    for expression in require.expressions:
        if failure := _failure(expression, situation, host):
            problem, severity = failure
            if require.enforced:
                consequence = "so the NVIDIA container toolkit refuses to start it"
            else:
                consequence = "which stops it wherever the toolkit's legacy hook starts it"
                severity = Severity.RISK
            yield Finding(
                "require_unmet",
                severity,
                f"{problem}, {consequence}.",
                "Upgrade the driver, or set NVIDIA_DISABLE_REQUIRE=1 if it has no other finding.",
            )
            return


def _failure(expression: str, situation: Situation, host: DriverSupport) -> tuple[str, Severity] | None:
    def outcome(gpu: Gpu) -> Outcome:
        capability = gpu.compute_capability
        facts = Facts(
            cuda=(host.cuda.major, host.cuda.minor) if host.cuda and host.exact else None,
            driver=host.version.parts,
            arch=(capability.major, capability.minor) if capability else None,
            brand=gpu.brand_token,
        )
        return _evaluate(expression, facts)

    given = situation.given if situation.given.gpus else situation.given._replace(gpus=(Gpu(),))
    failing = given.failing(lambda gpu: outcome(gpu) in (Outcome.UNMET, Outcome.INVALID))
    if not failing:
        return None
    gpu, severity = failing
    first, *rest = expression.split() or [""]
    if outcome(gpu) is Outcome.INVALID:
        return f"The image's requirement that starts {first[:60]!r} is not a valid expression", severity
    wanted = first[:60] + (" (or one of its listed alternatives)" if rest else "")
    has = f"driver {host.version} (CUDA {host.cuda})" + (f" with {gpu.name}" if gpu.name else "")
    return f"The image requires {wanted} and this host has {has}", severity
