"""What one compiled file shows: its GPU code, and the CUDA that it needs."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from msgspec.structs import replace

from cudafloor.bundle.facts.fatbin import built_with, gpu_code
from cudafloor.bundle.facts.linkage import linkage
from cudafloor.bundle.files.index import Index
from cudafloor.card.text import printable
from cudafloor.card.versions import CudaVersion
from cudafloor.card.workload import Kernels

# The architectures of NVIDIA's and the frameworks' helper libraries mislead: a working torch
# has a libcufft with sm_75 alone.
_HELPER = re.compile(r"lib(cu(?!df|ml)|nv|npp|nccl|torch_(?!cuda\.so)|magma|cudadev)")
# Of NVIDIA's libraries only these take their soname from the CUDA major.
_NAMES_ITS_MAJOR = re.compile(r"lib(?:cudart|cublas|cublasLt)(?:-[0-9a-f]{8})?\.so\.(\d\d?)(\.\d\d?\.\d+)?")


def is_helper(path: str) -> bool:
    return bool(_HELPER.match(posixpath.basename(path)))


def kernels_of(index: Index, path: str, required: bool) -> Kernels | None:
    code = index.facts(path, gpu_code)
    return code and replace(code, library=printable(posixpath.basename(path), 200), required=required)


def has_gpu_code(index: Index, path: str) -> bool:
    code = None if is_helper(path) else index.facts(path, gpu_code)
    return bool(code and not code.damaged)


def cuda_in_name(path: str) -> CudaVersion | None:
    """`libcudart.so.12.8.90` is 12.8. `libcudart.so.12` is 12, and so is any `libcublas.so.12*`."""
    name = posixpath.basename(path)
    match = _NAMES_ITS_MAJOR.match(name)
    if not match:
        return None
    return CudaVersion.maybe(match[1] + (match[2] or "" if name.startswith("libcudart") else ""))


def cuda_of(index: Index, path: str) -> CudaVersion | None:
    """The CUDA that it was built with, or else the major that it links."""
    links = index.facts(path, linkage)
    linked = newest(map(cuda_in_name, links.needed if links else ()))
    built = index.facts(path, built_with)
    return refined(linked, [built]) if linked else built


def newest(versions: Iterable[CudaVersion | None]) -> CudaVersion | None:
    """`13.0` says more than `13`, though they compare as equal."""
    return max(filter(None, versions), key=lambda cuda: (cuda, not cuda.is_bare), default=None)


def refined(cuda: CudaVersion, candidates: Iterable[CudaVersion | None]) -> CudaVersion:
    """A bare major takes its minor from the first candidate of that major."""
    if not cuda.is_bare:
        return cuda
    return next((c for c in candidates if c and c.major == cuda.major and not c.is_bare), cuda)
