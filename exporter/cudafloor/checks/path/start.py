"""A workload's start: whether its runtime allowed it, and gave it its GPU."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding, Gap
from cudafloor.checks.package.require import requirements_are_met
from cudafloor.checks.situation import Situation
from cudafloor.facts.workload import Source
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.reasons import Reason


def start_was_allowed(situation: Situation) -> Iterator[Finding]:
    refused = situation.workload.observed_path.refusal
    # An unmet requirement has a reason of its own.
    if refused and not any(finding.is_fatal for finding in requirements_are_met(situation)):
        yield Finding.of(Reason.START_REFUSED, str(refused.cause), file=refused.file)


def gpu_was_injected(situation: Situation) -> Iterator[Finding]:
    if situation.workload.observed_path.not_injected:
        yield Finding.of(Reason.GPU_NOT_INJECTED)


def path_was_observed(situation: Situation) -> Iterator[Gap]:
    """A context shows that the whole path works."""
    workload, path = situation.workload, situation.workload.observed_path
    if not situation.runs_cuda or workload.gpu_in_use or path.refusal or path.not_injected:
        return
    is_started = workload.source is Source.NODE
    if path.libcuda is None or situation.host.platform:
        yield Gap.of(Link.LIBCUDA, GapCause.NOT_OBSERVED, is_started=is_started)
    if not path.gpu_devices or situation.host.uvm_major is None:
        yield Gap.of(Link.DEVICE_FILES, GapCause.NOT_OBSERVED, is_started=is_started)
