"""What one compiled file shows: its GPU code, and the CUDA that it needs."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from msgspec.structs import replace

from cudafloor.bundle.files.index import Index
from cudafloor.bundle.parsers.elf import has_sections
from cudafloor.bundle.parsers.fatbin import built_with, gpu_code
from cudafloor.bundle.parsers.linkage import linkage
from cudafloor.facts.package import Kernels
from cudafloor.facts.versions import CudaVersion
from cudafloor.inputs.text import printable
from cudafloor.knowledge.tables import Tables
from cudafloor.knowledge.tables.packages import KnownPackage

# These come with the host's driver, and say nothing of the workload.
_DRIVERS_OWN = re.compile(r"lib(cuda\.so|cudadebugger|nvidia-|nvcuvid|nvoptix)")
# Of NVIDIA's libraries only these take their soname from the CUDA major.
_NAMES_ITS_MAJOR = re.compile(r"lib(?:cudart|cublas|cublasLt|nvrtc)\.so\.(\d\d?)(\.\d\d?\.\d+)?")
_COPY_MARK = re.compile(r"[-.][0-9a-f]{8}(?=\.so)")


def plain_name(path: str) -> str:
    """The file's name, without the hash that auditwheel gives the copy in a wheel."""
    return _COPY_MARK.sub("", posixpath.basename(path))


def is_helper(tables: Tables, path: str) -> bool:
    """Whether it is NVIDIA's, or another library whose GPU code says nothing of the workload."""
    name = posixpath.basename(path)
    return tables.is_helper_library(name) or bool(_DRIVERS_OWN.match(name))


def framework_of(tables: Tables, path: str) -> KnownPackage | None:
    """The framework whose main library this is. A Python module's name is too common to show that."""
    name = plain_name(path)
    rows = (row for row in tables.packages if row.is_framework) if name.startswith("lib") else ()
    return next((row for row in rows if row.is_main(name)), None)


def kernels_of(index: Index, path: str, required: bool) -> Kernels | None:
    """None only for an undamaged library that has no GPU code."""
    code = index.facts(path, gpu_code) or (None if index.facts(path, has_sections) else Kernels(damaged=True))
    return code and replace(code, library=printable(posixpath.basename(path), 200), required=required)


def is_damaged(index: Index, path: str) -> bool:
    """An ELF file that is truncated, or whose headers are wrong."""
    code = index.facts(path, gpu_code)
    return bool(code and code.damaged)


def is_damaged_library(index: Index, path: str) -> bool:
    """A program may be a script, but a library must be valid ELF."""
    return is_damaged(index, path) or bool(index.file(path) and not index.facts(path, has_sections))


def has_gpu_code(index: Index, tables: Tables, path: str) -> bool:
    """Whether it holds the workload's own GPU code, which shows which GPUs the workload runs on."""
    code = None if is_helper(tables, path) else index.facts(path, gpu_code)
    return bool(code and not code.damaged)


def helper_major(index: Index, tables: Tables, path: str) -> CudaVersion | None:
    """The CUDA major of a helper library, such as cuFFT or TensorRT, whose soname does not give it."""
    name = posixpath.basename(path)
    # CUDA 13's cuFile is built with CUDA 11.
    tells = tables.is_helper_library(name) and not _DRIVERS_OWN.match(name) and not name.startswith("libcufile")
    cuda = cuda_of(index, path) if tells else None
    return CudaVersion(str(cuda.major)) if cuda else None


def cuda_in_name(path: str) -> CudaVersion | None:
    """`libcudart.so.12.8.90` is 12.8. `libcudart.so.12` is 12, and so is any `libcublas.so.12*`."""
    name = plain_name(path)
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


def architecture_of(index: Index, path: str) -> str | None:
    links = index.facts(path, linkage)
    return links.architecture if links else None


def newest(versions: Iterable[CudaVersion | None]) -> CudaVersion | None:
    """`13.0` says more than `13`, though they compare as equal."""
    return max(filter(None, versions), key=lambda cuda: (cuda, not cuda.is_bare), default=None)


def refined(cuda: CudaVersion, candidates: Iterable[CudaVersion | None]) -> CudaVersion:
    """A bare major takes its minor from the first candidate of that major."""
    if not cuda.is_bare:
        return cuda
    return next((c for c in candidates if c and c.major == cuda.major and not c.is_bare), cuda)
