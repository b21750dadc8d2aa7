"""The tools that build GPU code at run time: NVRTC, NVVM, nvJitLink and Triton's ptxas."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import Situation
from cudafloor.facts.host import Gpu
from cudafloor.facts.package import NvJitLink
from cudafloor.facts.versions import Capability, CudaVersion
from cudafloor.facts.workload import Triton
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables.packages import is_at_least


def generated_ptx_fits_driver(situation: Situation) -> Iterator[Finding]:
    """Minor-version compatibility does not cover PTX: https://github.com/openmm/openmm/issues/3585"""
    package, libcuda, tables = situation.package, situation.libcuda, situation.tables
    for generator, version in {"NVRTC": package.nvrtc, "NVVM": package.nvvm}.items():
        if not version or not libcuda or not libcuda.cuda:
            continue
        isa = next((row.ptx_isa for row in tables.cuda if row.version == version), None)
        needed = (tables.cuda_for_ptx(isa) if isa else None) or version
        is_below_floor = package.cuda and package.cuda.major > libcuda.cuda.major  # which has a reason of its own
        if libcuda.lacks(needed) and not is_below_floor:
            yield situation.finding(
                Reason.PTX_TOO_NEW,
                "generated",
                needed=tables.branch_of(needed),
                present=libcuda.version,
                generator=generator,
                version=version,
                supported=libcuda.cuda,
            )


def nvjitlink_is_new_enough(situation: Situation) -> Iterator[Finding]:
    """https://docs.nvidia.com/cuda/nvjitlink/index.html, "Compatibility"."""
    linker, libcuda = situation.package.nvjitlink, situation.libcuda
    if not linker or not linker.version:
        return
    if linker.needed and linker.version < linker.needed:
        subject = situation.label if situation.package.version else None
        yield _linker_too_old(situation, linker, "symbol", linker.needed).with_details(subject=subject)
    elif linker.nvrtc and linker.version < linker.nvrtc:
        yield _linker_too_old(situation, linker, "nvrtc", linker.nvrtc).at_most(Severity.RISK)
    if libcuda and libcuda.cuda and linker.version.major < libcuda.cuda.major:
        yield Finding.of(
            Reason.NVJITLINK_OLDER_MAJOR, present=linker.version, shadowed_by=linker.shadowed_by, supported=libcuda.cuda
        )


def triton_fits_driver(situation: Situation) -> Iterator[Finding]:
    triton, libcuda = situation.bundle.triton, situation.libcuda
    if not triton or not libcuda:
        return
    for gpu in situation.given.gpus or (Gpu(),):
        ptxas = _assembler(triton, gpu.compute_capability)
        floor = situation.tables.floor(ptxas) if ptxas else None
        if floor and not libcuda.version.meets(floor):
            yield Finding.of(
                Reason.TRITON_PTXAS_TOO_NEW,
                package="triton",
                needed=floor,
                present=libcuda.version,
                version=triton.version,
                gpu=gpu.label,
                ptxas=ptxas,
            )
            return


def _linker_too_old(situation: Situation, linker: NvJitLink, case: str, needed: CudaVersion) -> Finding:
    wanted = max(needed, linker.nvrtc or needed)
    row = situation.tables.library("libnvJitLink.so")
    wheel = row.requirement("", wanted.major) if row else None
    return Finding.of(
        Reason.NVJITLINK_TOO_OLD,
        case,
        needed=needed,
        present=linker.version,
        shadowed_by=linker.shadowed_by,
        wanted=wanted,
        requirement=f"{wheel}>={wanted},<{wanted.major + 1}" if wheel else None,
    )


def _assembler(triton: Triton, capability: Capability | None) -> CudaVersion | None:
    """As `get_ptxas` in triton/backends/nvidia/compiler.py chooses."""
    second_from = Capability("9.0" if is_at_least(triton.version, "3.9") else "10.0")
    if triton.ptxas_blackwell and capability and capability >= second_from:
        return triton.ptxas_blackwell
    return triton.ptxas
