"""A quick first check of a compiled file, since an environment has hundreds and few of them use CUDA."""

from __future__ import annotations

from typing import NamedTuple

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.elf import Elf, is_elf
from cudafloor.bundle.parsers.linkage import DT_NEEDED, MAX_SYMBOL_BYTES

LIBRARY_PREFIXES = ("libcu", "libnv", "libnpp", "libnccl", "libtorch", "libc10")


class CudaUse(NamedTuple):
    has_fatbin: bool = False
    needed: tuple[str, ...] = ()
    """The libraries that it links whose names could be NVIDIA's or a framework's."""
    compiles: bool = False
    """It builds GPU code at run time with NVRTC."""
    makes_only_ptx: bool = False
    """It never asks NVRTC for a cubin, so the driver must compile the result."""
    is_damaged: bool = False


def cuda_use(blob: Blob) -> CudaUse | None:
    """None for a file that shows no sign of CUDA."""
    if not is_elf(blob):
        return None
    try:
        elf = Elf(blob)
        needed = tuple(name for _, name in elf.dynamic_strings(DT_NEEDED) if name.startswith(LIBRARY_PREFIXES))
        strings = elf.section(".dynstr") if any(name.startswith("libnvrtc") for name in needed) else None
        symbols = elf.contents(strings, MAX_SYMBOL_BYTES) if strings else b""
    except Malformed:
        return CudaUse(is_damaged=True)
    makes_ptx, makes_cubins = b"nvrtcGetPTX\0" in symbols, b"nvrtcGetCUBIN\0" in symbols
    links_itself = any(name.startswith("libnvJitLink") for name in needed)
    use = CudaUse(
        has_fatbin=elf.section(".nv_fatbin") is not None,
        needed=needed,
        compiles=makes_ptx or makes_cubins,
        makes_only_ptx=makes_ptx and not makes_cubins and not links_itself,
    )
    return use if use != CudaUse() else None
