"""The tools that build GPU code at run time: nvJitLink and Triton's ptxas."""

from __future__ import annotations

import re
from collections.abc import Iterator

from cudafloor.card.finding import Finding, Severity
from cudafloor.card.host import Gpu
from cudafloor.card.versions import Capability, CudaVersion
from cudafloor.card.workload import NvJitLink, Triton
from cudafloor.rules.situation import Situation


def nvjitlink(situation: Situation) -> Iterator[Finding]:
    """https://docs.nvidia.com/cuda/nvjitlink/index.html, "Compatibility"."""
    linker, libcuda = situation.bundle.nvjitlink, situation.libcuda
    if not linker or not linker.version:
        return
    found = f"nvJitLink {linker.version}" + (f" from {linker.shadowed_by}" if linker.shadowed_by else "")
    if linker.needed and linker.version < linker.needed:
        symbol = f"__nvJitLink..._{linker.needed.major}_{linker.needed.minor}"
        message = f"{found} is older than the {linker.needed} that its callers need: undefined symbol {symbol}."
        wanted = max(linker.needed, linker.nvrtc or linker.needed)
        yield Finding("nvjitlink_too_old", Severity.FATAL, message, _nvjitlink_fix(linker, wanted))
    elif linker.nvrtc and linker.version < linker.nvrtc:
        message = f"{found} is older than NVRTC {linker.nvrtc}, so it cannot link that compiler's LTO-IR."
        yield Finding("nvjitlink_too_old", Severity.RISK, message, _nvjitlink_fix(linker, linker.nvrtc))
    if libcuda and libcuda.cuda and linker.version.major < libcuda.cuda.major:
        yield Finding(
            "nvjitlink_older_major",
            Severity.NOTE,
            f"{found} is of an older major than the driver's CUDA {libcuda.cuda}. That works.",
            "Nothing, unless it must link LTO-IR from the newer major.",
        )


def triton_ptxas(situation: Situation) -> Iterator[Finding]:
    triton, libcuda = situation.bundle.triton, situation.libcuda
    if not triton or not libcuda:
        return
    for gpu in situation.given.gpus or (Gpu(),):
        ptxas = _assembler(triton, gpu.compute_capability)
        floor = situation.tables.floor(ptxas) if ptxas else None
        if floor and not libcuda.version.meets(floor):
            yield Finding(
                "triton_ptxas_too_new",
                Severity.RISK,
                f"Triton {triton.version or ''} assembles for {gpu.label} with its own ptxas {ptxas}, whose code"
                f" needs driver {floor} or newer; with {libcuda.version}, torch.compile and Triton kernels fail.",
                f"Upgrade to R{floor.branch} or newer, or point TRITON_PTXAS_PATH and"
                " TRITON_PTXAS_BLACKWELL_PATH at an older ptxas.",
            )
            return


def _nvjitlink_fix(linker: NvJitLink, wanted: CudaVersion) -> str:
    package = "nvidia-nvjitlink-cu12" if wanted.major == 12 else "nvidia-nvjitlink"
    install = f"pip install '{package}>={wanted},<{wanted.major + 1}'"
    if linker.shadowed_by:
        return f"Take {linker.shadowed_by} off LD_LIBRARY_PATH, so that the environment's copy loads ({install})."
    return f"Install nvJitLink {wanted} or newer: {install}."


def _assembler(triton: Triton, capability: Capability | None) -> CudaVersion | None:
    """As `get_ptxas` in triton/backends/nvidia/compiler.py chooses."""
    release = tuple(int(part) for part in re.findall(r"\d{1,4}", triton.version or "")[:2])
    second_from = Capability("9.0" if release >= (3, 9) else "10.0")
    if triton.ptxas_blackwell and capability and capability >= second_from:
        return triton.ptxas_blackwell
    return triton.ptxas
