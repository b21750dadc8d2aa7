"""The bundle of a compiled program, such as llama.cpp or Ollama."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping

from msgspec import UNSET

from cudafloor.bundle import gpu_libraries, toolkit
from cudafloor.bundle.facts.linkage import linkage
from cudafloor.bundle.facts.nvidia_binaries import has_static_runtime
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.jit_tools import nvjitlink_of
from cudafloor.bundle.loader import dependencies
from cudafloor.bundle.program import Program
from cudafloor.card.text import printable
from cudafloor.card.workload import Bundle, Evidence

_BACKEND = "libggml-cuda.so"
_MAIN_LIBRARIES = {
    "libtorch_cuda": "torch",
    "libtensorflow_cc": "tensorflow",
    "libonnxruntime_providers_cuda": "onnxruntime",
    "libggml-cuda": "ggml",
}
_LOADS_GGML_BACKENDS = re.compile(r"ollama|llama|libggml|whisper")
_MAX_MAPPED = 1000


def of_mapped(index: Index, program: Program, uses_image: bool) -> list[Bundle]:
    """From the libraries that a process has loaded; nothing if none of them is CUDA's or holds GPU code."""
    libraries = {posixpath.basename(path): path for path in program.mapped[:_MAX_MAPPED]}
    bundle = _bundle(index, program, None, libraries, Evidence.MAPPED, uses_image)
    if bundle and program.executable:
        bundle = _bundle(index, program, program.executable, libraries, Evidence.MAPPED, uses_image)
    return [bundle] if bundle else []


def of_file(index: Index, program: Program, path: str, evidence: Evidence, uses_image: bool) -> list[Bundle]:
    """From a program or library and what it links, or the backends that it would load."""
    real = index.file(path)
    if not real:
        return []
    links = index.facts(real, linkage)
    if links and (bundle := _bundle(index, program, real, dependencies(index, program, real), evidence, uses_image)):
        return [bundle]
    if gpu_libraries.is_damaged(index, real):
        return [_damaged(index, real, evidence)]
    if not links:
        return []
    if not any(map(_LOADS_GGML_BACKENDS.match, (posixpath.basename(real), *links.needed))):
        # In an image, its toolkit or what it maps will tell. Here nothing else can.
        is_untold = not uses_image and index.facts(real, has_static_runtime)
        return [Bundle(evidence=evidence, location=printable(real))] if is_untold else []
    backends = dict.fromkeys(filter(None, map(index.file, backends_near(index, posixpath.dirname(real)))))
    backends.pop(real, None)
    found = (
        _bundle(index, program, backend, dependencies(index, program, backend), evidence, uses_image)
        or (gpu_libraries.is_damaged_library(index, backend) and _damaged(index, backend, evidence))
        for backend in backends
    )
    return [bundle for bundle in found if bundle]


def _damaged(index: Index, path: str, evidence: Evidence) -> Bundle:
    kernels = gpu_libraries.kernels_of(index, path, required=True)
    return Bundle(evidence=evidence, location=printable(path), kernels=(kernels,) if kernels else ())


def _ollama_backends(index: Index, prefix: str) -> Iterator[str]:
    folder = f"{prefix}/lib/ollama"
    yield f"{folder}/{_BACKEND}"
    yield from (f"{folder}/{name}/{_BACKEND}" for name in index.names(folder) if name.startswith("cuda"))


def backends_near(index: Index, folder: str) -> Iterator[str]:
    """Where a ggml program in that folder looks for its CUDA backend."""
    yield f"{folder}/{_BACKEND}"
    yield f"{folder}/../lib/{_BACKEND}"
    yield from _ollama_backends(index, f"{folder}/..")
    yield from _ollama_backends(index, folder)


def _bundle(
    index: Index,
    program: Program,
    start: str | None,
    libraries: Mapping[str, str | None],
    evidence: Evidence,
    uses_image: bool,
) -> Bundle | None:
    files = list(dict.fromkeys(filter(None, (start, *libraries.values()))))
    with_code = [path for path in files if gpu_libraries.has_gpu_code(index, path)]
    named = [cuda for name in (*libraries, *files) if (cuda := gpu_libraries.cuda_in_name(name))]
    damaged = [path for path in files if _framework_of(path) and gpu_libraries.is_damaged_library(index, path)]
    if not with_code and not named:
        named = [cuda for path in files if (cuda := gpu_libraries.helper_major(index, path))]
        if not named:
            return _damaged(index, damaged[0], evidence) if damaged else None
    if start and start not in damaged and gpu_libraries.is_damaged(index, start):
        damaged.append(start)
    built = [cuda for path in with_code if (cuda := gpu_libraries.cuda_of(index, path))]
    # A library found on the machine that we run on is not the program's own: only its major counts.
    cuda = gpu_libraries.newest((*named, *built) if uses_image or not built else built)
    if cuda and uses_image:
        homes = (posixpath.dirname(posixpath.dirname(path)) for path in files if "libcudart" in path)
        cuda = gpu_libraries.refined(cuda, (toolkit.toolkit_at(index, home) for home in homes))
    mains = {path: name for path in with_code if (name := _framework_of(path))}
    required = set(mains) or ({start} if start in with_code else set(with_code) if len(with_code) == 1 else set())
    required.update(damaged)
    kernels = (gpu_libraries.kernels_of(index, p, p in required) for p in (*damaged, *with_code[:24]))
    tensorrt = any(name.startswith("libnvinfer") for name in libraries)
    return Bundle(
        cuda=cuda or UNSET,
        framework=next(iter(mains.values()), "tensorrt" if tensorrt else None),
        framework_version=toolkit.system_version(index, program, "nvinfer") if tensorrt and not mains else None,
        cudnn=_linked_version(files, "libcudnn.so."),
        nccl=_linked_version(files, "libnccl.so."),
        evidence=evidence,
        location=printable(start or files[0]),
        kernels=tuple(filter(None, kernels)),
        nvjitlink=nvjitlink_of(index, program, cuda, files) if cuda else None,
    )


def _framework_of(path: str) -> str | None:
    return next((name for stem, name in _MAIN_LIBRARIES.items() if f"/{stem}." in path), None)


def _linked_version(files: list[str], stem: str) -> str | None:
    matches = (re.search(rf"/{re.escape(stem)}(\d{{1,3}}(\.\d{{1,3}}){{1,3}})$", path) for path in files)
    return next((match[1] for match in matches if match), None)
