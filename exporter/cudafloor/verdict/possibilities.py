"""One verdict out of several, where it is not known which bundle, GPU or toolkit mode applies."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from msgspec.structs import replace

from cudafloor.checks.finding import Finding, Gap
from cudafloor.checks.host.gpus import refusal
from cudafloor.checks.situation import GivenGpus, Situation
from cudafloor.facts.host import Gpu, ToolkitMode
from cudafloor.facts.versions import Capability
from cudafloor.facts.workload import Bundle, Workload
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.gpu_models import data_centre_models
from cudafloor.knowledge.reason_row import Severity
from cudafloor.verdict.model import WorkloadVerdict
from cudafloor.verdict.policy import USUAL, Policy


def goodness(verdict: WorkloadVerdict) -> tuple[int, int]:
    return USUAL.status(verdict).rank, verdict.floor.rank


def over_alternatives(verdicts: Sequence[WorkloadVerdict], workload: Workload, policy: Policy) -> WorkloadVerdict:
    """Alternatives fail only if all of them fail. One that would fail, and may be in use, is a risk."""
    if len(verdicts) == 1:
        return verdicts[0]

    def preference(verdict: WorkloadVerdict) -> tuple[int, ...]:
        status, floor = goodness(verdict)
        return status, policy.counted(verdict).rank, floor, -(verdict.required_branch or 0)

    lowest = min((each.required_branch for each in verdicts if each.required_branch), default=None)
    best = replace(max(verdicts, key=preference), required_branch=lowest)
    if workload.selects_alternative or best.fatal:
        return best
    return best.with_results(
        finding.at_most(Severity.RISK).with_details(if_using=_where(bundle))
        for verdict, bundle in zip(verdicts, workload.choices, strict=True)
        for finding in verdict.fatal
    )


def over_gpus(verdicts: Mapping[tuple[str, ...], WorkloadVerdict]) -> WorkloadVerdict:
    """Merge the verdicts on several groups of GPU models, oldest first.

    The workload fails only if it fails on all. A finding that holds for only some of them names those.
    """
    places: dict[Hashable, dict[tuple[str, ...], Finding]] = {}
    for models, verdict in verdicts.items():
        for finding in verdict.findings:
            kind = (finding.reason, finding.severity, finding.case, finding.package)
            places.setdefault(kind, {}).setdefault(models, finding)
    everywhere = [list(found.values())[-1] for found in places.values() if len(found) == len(verdicts)]
    best = max(verdicts.values(), key=goodness)
    merged = replace(best, findings=()).with_results(everywhere)
    if merged.fatal:  # what else is wrong on some GPUs would only hide that
        return merged
    for found in (found for found in places.values() if len(found) < len(verdicts)):
        finding = list(found.values())[-1].with_details(only_on=tuple(name for models in found for name in models))
        merged = merged.with_results([finding.fatal_only_if(bool(best.fatal))])
    return merged


def over_toolkit_modes(verdicts: Mapping[ToolkitMode, WorkloadVerdict]) -> WorkloadVerdict:
    """If an image fails under only some modes, whether it runs is not known."""
    failing = tuple(mode for mode, verdict in verdicts.items() if verdict.fatal)
    working = tuple(mode for mode in verdicts if mode not in failing)
    if not failing or not working:
        return min(verdicts.values(), key=goodness)
    gap = Gap.of(Link.LIBCUDA, GapCause.TOOLKIT_MODE_UNKNOWN, working=working, failing=failing)
    suspected = tuple(finding for mode in failing for finding in verdicts[mode].fatal)
    return verdicts[working[0]].with_results([replace(gap, suspected=suspected)])


def assumed_gpus(situation: Situation) -> dict[tuple[str, ...], GivenGpus]:
    """Return the data-centre GPUs that the driver supports, by their models' names, if the workload's are not known."""
    if not situation.needs_assumed_gpus:
        return {}
    groups: dict[Capability | None, list[Gpu]] = {}
    for gpu in data_centre_models(situation.tables):
        if not refusal(gpu, situation.host, situation.tables):
            groups.setdefault(gpu.compute_capability, []).append(gpu)
    return {tuple(gpu.label for gpu in gpus): GivenGpus((gpus[0],), certain=True) for gpus in groups.values()}


def _where(bundle: Bundle) -> str:
    return bundle.location or (f"its CUDA {bundle.cuda} build" if bundle.cuda else bundle.label)
