"""A GPU without CUDA, and CUDA without a GPU."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.card.finding import Finding, Severity
from cudafloor.rules.situation import Situation


def access(situation: Situation) -> Iterator[Finding]:
    bundle = situation.bundle
    if bundle.cpu_only and situation.workload.gpu_access:
        yield Finding(
            "cpu_only_build",
            Severity.FATAL,
            f"{bundle.label} is a build without CUDA, so the GPU that it was given stays idle.",
            f"Install a CUDA build of {bundle.framework or 'the framework'}, or stop giving it a GPU.",
        )
    if bundle.cuda and not situation.workload.gpu_access:
        yield Finding(
            "no_gpu_access",
            Severity.RISK,
            f"{bundle.label} bundles CUDA {bundle.cuda}, but was given no GPU.",
            "If it needs one, start it with --gpus, a CDI device or an nvidia.com/gpu limit.",
        )
