"""Whether a package has code for the GPUs that it was given, in a form that the driver can load."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding, Gap
from cudafloor.checks.situation import Situation
from cudafloor.facts.host import Gpu
from cudafloor.facts.package import Kernels
from cudafloor.facts.versions import Capability, DriverVersion, Target
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason

# `--compress-mode=size`. Source: https://github.com/ollama/ollama/issues/16895
_ZSTD_SINCE = DriverVersion("550")


def gpu_is_known(situation: Situation) -> Iterator[Gap]:
    gpus = situation.given.gpus
    if situation.runs_cuda and not (gpus and all(gpu.compute_capability for gpu in gpus)):
        yield Gap.of(Link.GPU, GapCause.GPU_UNKNOWN, is_assumed=situation.needs_assumed_gpus)


def cuda_supports_gpu(situation: Situation) -> Iterator[Finding]:
    cuda, tables = situation.package.cuda, situation.tables
    oldest = tables.oldest_gpu(cuda) if cuda else None
    if not oldest or tables.package(situation.package.name).any_gpu:
        return
    if failing := situation.given.failing(lambda gpu: (gpu.compute_capability or oldest) < oldest):
        gpu, severity = failing
        capability = gpu.compute_capability or oldest
        last = max((r.version for r in tables.cuda if r.oldest_gpu and r.oldest_gpu <= capability), default=None)
        yield situation.finding(
            Reason.GPU_UNSUPPORTED_BY_CUDA,
            needed=oldest,
            present=capability,
            cuda=cuda,
            gpu=gpu.label,
            older_major=last.major if last else None,
        ).at_most(severity)


def release_supports_gpu(situation: Situation) -> Iterator[Finding]:
    """For a package whose GPU code cannot be read from its libraries, such as TensorRT."""
    row = situation.tables.package(situation.package.name)
    if not (oldest := row.oldest_gpu(situation.package.version)):
        return
    if failing := situation.given.failing(lambda g: (g.compute_capability or oldest.capability) < oldest.capability):
        gpu, severity = failing
        capability = gpu.compute_capability or oldest.capability
        dropped_by = min((each for each in row.oldest_gpus if each.capability > capability), key=lambda e: e.capability)
        yield situation.finding(
            Reason.NO_KERNEL_IMAGE,
            "release",
            needed=oldest.capability,
            present=capability,
            gpu=gpu.label,
            dropped_by=dropped_by.since,
        ).at_most(severity)


def kernels_fit(situation: Situation) -> Iterator[Finding]:
    for kernels in situation.package.kernels:
        limit = situation.library_severity(kernels.library, kernels.required)
        for rule in (_no_kernel_image, _ptx_too_new, _fatbin_too_new):
            if finding := rule(situation, kernels):
                subject = situation.label if situation.package.version else None
                yield finding.with_details(
                    library=kernels.library, subject=subject, install=situation.to_install
                ).at_most(limit)


def runs_on(target: Target, gpu: Capability) -> bool:
    """https://docs.nvidia.com/cuda/cuda-programming-guide/05-appendices/compute-capabilities.html"""
    built = target.capability
    if target.suffix == "a":
        return gpu == built
    if target.is_ptx and not target.suffix:
        return gpu >= built
    return gpu.major == built.major and gpu >= built


def _any_runs(targets: tuple[Target, ...] | None, gpu: Gpu) -> bool:
    """Also true if it cannot be determined."""
    if targets is None or gpu.compute_capability is None:
        return True
    return any(runs_on(target, gpu.compute_capability) for target in targets)


def _no_kernel_image(situation: Situation, kernels: Kernels) -> Finding | None:
    built_for = (*(kernels.cubin or ()), *(kernels.ptx or ()))
    failing = situation.given.failing(lambda g: not _any_runs(kernels.cubin, g) and not _any_runs(kernels.ptx, g))
    if not built_for or not failing:
        return None
    gpu, severity = failing
    present = gpu.compute_capability
    return Finding.of(Reason.NO_KERNEL_IMAGE, "library", present=present, gpu=gpu.label, built_for=built_for).at_most(
        severity
    )


def _ptx_too_new(situation: Situation, kernels: Kernels) -> Finding | None:
    libcuda, tables = situation.libcuda, situation.tables
    if not libcuda or not libcuda.cuda or not kernels.ptx_isa or not kernels.ptx:
        return None
    needed = tables.cuda_for_ptx(kernels.ptx_isa)
    # A PTX version beyond the table is too new for every driver that the table holds.
    is_certain = libcuda.lacks(needed) if needed else tables.covers(libcuda.version.branch)
    # If both are beyond the table, only the package's CUDA and the CUDA that NVML reports can be compared.
    bundled = situation.package.cuda
    if not is_certain and (needed or not bundled or libcuda.cuda >= bundled):
        return None
    failing = situation.given.failing(lambda g: not _any_runs(kernels.cubin, g) and _any_runs(kernels.ptx, g))
    if not failing and kernels.cubin != ():  # without a cubin, every GPU needs the PTX compiled
        return None
    finding = Finding.of(
        Reason.PTX_TOO_NEW,
        "library",
        needed=tables.branch_of(needed) if needed else None,
        present=libcuda.version,
        gpu=failing[0].label if failing else None,
        ptx=kernels.ptx_isa,
        supported=libcuda.cuda,
        is_certain=is_certain,
        is_lower_bound=not libcuda.exact,
    )
    return finding.at_most(failing[1] if failing else Severity.FATAL).fatal_only_if(is_certain)


def _fatbin_too_new(situation: Situation, kernels: Kernels) -> Finding | None:
    libcuda = situation.libcuda
    if (kernels.compression or "").strip().lower() != "zstd" or not libcuda or libcuda.version.meets(_ZSTD_SINCE):
        return None
    return Finding.of(Reason.FATBIN_TOO_NEW, needed=_ZSTD_SINCE, present=libcuda.version)
