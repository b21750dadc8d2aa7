"""What a workload's failure adds to the faults that its files predict."""

from __future__ import annotations

from msgspec.structs import replace

from cudafloor.checks.finding import Finding, Gap
from cudafloor.checks.package.floor import Floor
from cudafloor.facts.versions import DriverVersion
from cudafloor.facts.workload import OWN_ERROR, Outcome, Workload
from cudafloor.knowledge.error_signatures import Signature, signature_named
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.reason_row import LOGGED, Severity, Subject
from cudafloor.knowledge.reasons import Reason
from cudafloor.verdict.model import WorkloadVerdict


def with_outcome(verdict: WorkloadVerdict, workload: Workload) -> WorkloadVerdict:
    """Return the verdict with what the log of a failed workload shows. A crash with no known cause is a gap."""
    if workload.observed_outcome is not Outcome.FAILED:
        return verdict
    if signature := signature_named(workload.logged_error or ""):
        return _with_signature(verdict, workload, signature)
    if verdict.fatal:
        return verdict
    if workload.logged_error not in (None, OWN_ERROR):  # a card of a newer cudafloor
        return verdict.with_results([Finding.of(Reason.GPU_ERROR_LOGGED)])
    return verdict.with_results([Gap.of(Link.PACKAGE, GapCause.CRASHED)])


def _with_signature(verdict: WorkloadVerdict, workload: Workload, signature: Signature) -> WorkloadVerdict:
    if not workload.gpu_access and Reason.NO_GPU_ACCESS in signature.reasons:
        others = tuple(finding for finding in verdict.findings if finding.reason is not Reason.NO_GPU_ACCESS)
        return replace(verdict, findings=others).with_results([Finding.of(Reason.NO_GPU_ACCESS, "failed")])
    if predicted := _confirmed(verdict, workload, signature):
        return verdict if predicted.is_fatal else _with_fatal(verdict, predicted)
    reason = _own_reason(signature)
    if verdict.fatal and reason is Reason.GPU_ERROR_LOGGED:  # what the files show is more exact
        return verdict
    return _with_fatal(verdict, Finding.of(reason, LOGGED, meaning=signature.meaning, advice=signature.fix))


def _confirmed(verdict: WorkloadVerdict, workload: Workload, signature: Signature) -> Finding | None:
    """Return the predicted finding that best explains the error."""
    loaded = {package.name for bundle in workload.bundles for package in bundle.packages if package.mapped}

    def unlikelihood(finding: Finding) -> tuple[int, bool, int]:
        is_idle = finding.package is not None and finding.package not in loaded
        return finding.severity.rank, is_idle, signature.reasons.index(finding.reason)

    candidates = (f for f in verdict.findings if f.reason in signature.reasons and f.severity is not Severity.NOTE)
    return min(candidates, key=unlikelihood, default=None)


def _own_reason(signature: Signature) -> Reason:
    reason = next(iter(signature.reasons), Reason.GPU_ERROR_LOGGED)
    is_of_workload = reason.row.subject is Subject.WORKLOAD and reason is not Reason.NO_GPU_ACCESS
    return reason if is_of_workload and not signature.vague else Reason.GPU_ERROR_LOGGED


def _with_fatal(verdict: WorkloadVerdict, finding: Finding) -> WorkloadVerdict:
    if finding.reason is Reason.DRIVER_BELOW_FLOOR:
        branch = finding.needed.branch if isinstance(finding.needed, DriverVersion) else None
        verdict = replace(verdict, floor=Floor.UNSATISFIED, required_branch=branch)
    others = tuple(each for each in verdict.findings if each != finding)
    return replace(verdict, findings=others).with_results([replace(finding, severity=Severity.FATAL)])
