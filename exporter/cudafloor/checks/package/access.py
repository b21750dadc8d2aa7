"""A GPU without CUDA, and CUDA without a GPU."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import Situation
from cudafloor.facts.workload import Setting, Source
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables.packages import Role


def cuda_goes_with_gpu(situation: Situation) -> Iterator[Finding]:
    bundle = situation.bundle
    is_overwritten = any(package.cpu_build and not package.extends for package in bundle.packages)
    is_gpu_idle = situation.workload.gpu_access and not situation.workload.has_held_context
    if bundle.cpu_only and is_gpu_idle and not is_overwritten:
        severity = _idle_gpu_severity(situation)
        yield Finding.of(
            Reason.CPU_ONLY_BUILD,
            "framework",
            package=bundle.framework,
            subject=bundle.label,
            install=bundle.framework,
            may_serve_others=severity is not Severity.FATAL,
        ).at_most(severity)
    if bundle.cuda and not situation.workload.gpu_access:
        is_on_host = situation.workload.source is Source.NODE and bundle.setting is Setting.ENVIRONMENT
        finding = Finding.of(
            Reason.NO_GPU_ACCESS, "idle", subject=bundle.label, cuda=bundle.cuda, is_on_host=is_on_host
        )
        yield finding.at_most(Severity.RISK)


def no_cpu_build_is_in_the_way(situation: Situation) -> Iterator[Finding]:
    package = situation.package
    # If the whole bundle is CPU-only, the finding about the framework also covers its extensions.
    if package.cpu_build and situation.workload.gpu_access and not (package.extends and situation.bundle.cpu_only):
        yield Finding.of(
            Reason.CPU_ONLY_BUILD,
            "extension" if package.extends else "overwritten",
            needed=package.extends,
            present=package.cpu_build,
            subject=package.label,
            install=package.name,
        )


def _idle_gpu_severity(situation: Situation) -> Severity:
    """Each sign that the GPU is meant for something else lowers the severity by one step."""
    bundle = situation.bundle
    # ONNX Runtime's CPU wheel comes with many programs that never meant it to use the GPU.
    is_a_helper = (
        bundle.setting is Setting.ROOT and situation.tables.package(bundle.framework or "").role is Role.ENGINE
    )
    if is_a_helper and bundle.for_video:
        return Severity.NOTE
    return Severity.RISK if is_a_helper or bundle.for_video else Severity.FATAL
