"""The nvJitLink and the Triton assemblers that a program would really use."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from cudafloor.bundle.facts.linkage import linkage
from cudafloor.bundle.facts.nvidia_binaries import tool_release
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.frameworks import Framework
from cudafloor.bundle.loader import find_library
from cudafloor.bundle.packages import Packages
from cudafloor.bundle.program import Program
from cudafloor.card.text import printable
from cudafloor.card.versions import CudaVersion
from cudafloor.card.workload import NvJitLink, Triton

# Measured: with an older nvJitLink on LD_LIBRARY_PATH, importing torch 2.5.1 fails, while 2.6.0
# and 2.8.0 load their wheel's copy by its path before anything else can.
_TORCH_PRELOADS_SINCE = (2, 6)


def nvjitlink_of(
    index: Index, program: Program, cuda: CudaVersion, callers: Iterable[str], own: str | None = None
) -> NvJitLink | None:
    """`own` is a copy that the program loads by its path, whatever the loader would choose."""
    soname = f"libnvJitLink.so.{cuda.major}"
    needs = {
        caller: links.nvjitlink
        for caller in callers
        if (links := index.facts(caller, linkage)) and links.nvjitlink and soname in links.needed
    }
    neediest = max(needs, key=needs.__getitem__, default=None)
    searched = find_library(index, program, soname, neediest) if neediest else None
    path = next(iter(program.maps(soname)), None) or own or searched
    links = index.facts(path, linkage) if path else None
    if not path or not links or not links.nvjitlink:
        return None
    folder = index.folder(posixpath.dirname(path))
    is_on_path = folder in map(index.folder, program.folders("LD_LIBRARY_PATH"))
    return NvJitLink(
        version=links.nvjitlink,
        needed=needs[neediest] if neediest else None,
        shadowed_by=printable(folder) if folder and is_on_path and "-packages/" not in folder else None,
    )


def environment_nvjitlink(
    packages: Packages, program: Program, cuda: CudaVersion, framework: Framework | None, callers: list[str]
) -> NvJitLink | None:
    def component(folder: str, name: str) -> str | None:
        in_conda = (path for prefix in packages.prefixes if packages.index.file(path := f"{prefix}/lib/{name}"))
        wheel_folder = folder if cuda.major < 13 else f"cu{cuda.major}"
        return packages.path(f"nvidia/{wheel_folder}/lib/{name}") or next(in_conda, None)

    cusparse = component("cusparse", "libcusparse.so.12")
    callers = [*callers, *filter(None, [cusparse])]
    own = component("nvjitlink", f"libnvJitLink.so.{cuda.major}")
    found = nvjitlink_of(packages.index, program, cuda, callers, own if _preloads(framework) else None)
    found = found or nvjitlink_of(packages.index, program, cuda, callers, own)
    nvrtc = CudaVersion.maybe(packages.nvidia_version("cuda-nvrtc", cuda))
    if not found or not nvrtc or nvrtc.major != cuda.major:
        return found
    return NvJitLink(found.version, found.needed, nvrtc, found.shadowed_by)


def triton_of(packages: Packages, program: Program) -> Triton | None:
    found = packages.matching(r"(pytorch-)?triton")
    if not found:
        return None

    def release(name: str, variable: str) -> CudaVersion | None:
        bundled = packages.path(f"triton/backends/nvidia/bin/{name}")
        path = program.absolute(program.get(variable)) if program.get(variable) and bundled else bundled
        return packages.index.facts(path, tool_release) if path else None

    return Triton(
        version=found[0].version,
        ptxas=release("ptxas", "TRITON_PTXAS_PATH"),
        ptxas_blackwell=release("ptxas-blackwell", "TRITON_PTXAS_BLACKWELL_PATH"),
    )


def _preloads(framework: Framework | None) -> bool:
    if not framework or framework.name != "torch":
        return False
    return tuple(map(int, re.findall(r"\d{1,4}", framework.version or "")[:2])) >= _TORCH_PRELOADS_SINCE
