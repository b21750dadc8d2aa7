"""Whether a bundle has code for the GPUs that it was given, in a form that the driver can load."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.card.finding import Finding, Severity
from cudafloor.card.host import Gpu
from cudafloor.card.versions import Capability, DriverVersion, Target
from cudafloor.card.workload import Kernels
from cudafloor.rules.situation import Situation

# `--compress-mode=size`. Source: https://github.com/ollama/ollama/issues/16895
_ZSTD_SINCE = DriverVersion("550")


def gpu_dropped_by_cuda(situation: Situation) -> Iterator[Finding]:
    bundle, tables = situation.bundle, situation.tables
    oldest = tables.oldest_gpu(bundle.cuda) if bundle.cuda else None
    if not oldest or not bundle.cuda:
        return
    if failing := situation.given.failing(lambda gpu: (gpu.compute_capability or oldest) < oldest):
        gpu, severity = failing
        capability = gpu.compute_capability or oldest
        last = max((r.version for r in tables.cuda if r.oldest_gpu and r.oldest_gpu <= capability), default=None)
        older_build = f"Install a CUDA {last.major} build that has {capability.sm} code, or run" if last else "Run"
        yield Finding(
            "gpu_unsupported_by_cuda",
            severity,
            f"{bundle.label} bundles CUDA {bundle.cuda}, which needs compute capability {oldest} or higher;"
            f" {gpu.label} has {capability}.",
            f"{older_build} it on a newer GPU.",
        )


def kernels_fit(situation: Situation) -> Iterator[Finding]:
    for kernels in situation.bundle.kernels:
        for rule in (_no_kernel_image, _ptx_too_new, _fatbin_too_new):
            if finding := rule(situation, kernels):
                yield finding


def runs_on(target: Target, gpu: Capability) -> bool:
    """https://docs.nvidia.com/cuda/cuda-programming-guide/05-appendices/compute-capabilities.html"""
    built = target.capability
    if target.suffix == "a":
        return gpu == built
    if target.is_ptx and not target.suffix:
        return gpu >= built
    return gpu.major == built.major and gpu >= built


def _any_runs(targets: tuple[Target, ...] | None, gpu: Gpu) -> bool:
    """True also where that cannot be told."""
    if targets is None or gpu.compute_capability is None:
        return True
    return any(runs_on(target, gpu.compute_capability) for target in targets)


def _capped(severity: Severity, kernels: Kernels) -> Severity:
    return severity if kernels.required else Severity.RISK


def _no_kernel_image(situation: Situation, kernels: Kernels) -> Finding | None:
    built_for = (*(kernels.cubin or ()), *(kernels.ptx or ()))
    failing = situation.given.failing(lambda g: not _any_runs(kernels.cubin, g) and not _any_runs(kernels.ptx, g))
    if not built_for or not failing or not failing[0].compute_capability:
        return None
    gpu, severity = failing
    sm = failing[0].compute_capability.sm
    return Finding(
        "no_kernel_image",
        _capped(severity, kernels),
        f"{kernels.library} has code for {', '.join(map(str, built_for))}, and none runs on {gpu.label} ({sm}):"
        " CUDA error 209.",
        f"Install a build that includes {sm}, or run it on another GPU.",
    )


def _ptx_too_new(situation: Situation, kernels: Kernels) -> Finding | None:
    libcuda, tables = situation.libcuda, situation.tables
    if not libcuda or not libcuda.cuda or not kernels.ptx_isa or not kernels.ptx:
        return None
    needed = tables.cuda_for_ptx(kernels.ptx_isa)
    # A PTX version beyond the table is too new for every driver that the table holds.
    is_certain = libcuda.lacks(needed) if needed else tables.covers(libcuda.version.branch)
    # With both beyond it, there are only the bundle's CUDA and NVML's word to compare.
    bundled = situation.bundle.known_cuda
    if not is_certain and (needed or not bundled or libcuda.cuda >= bundled):
        return None
    failing = situation.given.failing(lambda g: not _any_runs(kernels.cubin, g) and _any_runs(kernels.ptx, g))
    if failing:
        gpu, severity = failing[0].label, failing[1]
    elif kernels.cubin == ():  # no GPU escapes the compiler
        gpu, severity = "any GPU", Severity.FATAL
    else:
        return None
    branch = tables.branch_of(needed) if needed else None
    return Finding(
        "ptx_too_new",
        _capped(severity, kernels) if is_certain else Severity.RISK,
        f"{kernels.library} has no compiled code for {gpu}, and its PTX {kernels.ptx_isa}"
        f" {'is' if is_certain else 'may be'} too new for driver {libcuda.version}"
        f" (CUDA {libcuda.cuda}{'' if libcuda.exact else ' or newer'}) to compile: CUDA error 222.",
        f"Upgrade {f'to R{branch} or newer' if branch else 'the driver'}, or build it with a cubin for that GPU.",
    )


def _fatbin_too_new(situation: Situation, kernels: Kernels) -> Finding | None:
    libcuda = situation.libcuda
    if (kernels.compression or "").strip().lower() != "zstd" or not libcuda or libcuda.version.meets(_ZSTD_SINCE):
        return None
    return Finding(
        "fatbin_too_new",
        _capped(Severity.FATAL, kernels),
        f"{kernels.library} holds zstd-compressed GPU code, which driver {libcuda.version} cannot unpack.",
        f"Upgrade to R{_ZSTD_SINCE} or newer, or build it with --compress-mode=speed.",
    )
