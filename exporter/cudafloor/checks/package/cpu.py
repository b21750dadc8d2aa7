"""Whether a workload was built for the host's processors."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding, Gap, Result
from cudafloor.checks.situation import Situation
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.reasons import Reason

_USUAL_ARCHITECTURE = "amd64"


def architecture_fits(situation: Situation) -> Iterator[Result]:
    built_for, host = situation.workload.architecture, situation.host
    if not built_for or built_for == host.architecture or host.assumed:
        return
    if host.architecture:
        yield Finding.of(Reason.WRONG_ARCHITECTURE, needed=built_for, present=host.architecture)
    elif built_for != _USUAL_ARCHITECTURE:
        yield Gap.of(Link.CPU, GapCause.ARCHITECTURE_UNKNOWN, architecture=built_for)
