"""The frameworks in a Python environment, and which CUDA each says that it was built for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from cudafloor.bundle.facts.text import python_literals, toolkit_version
from cudafloor.bundle.packages import Package, Packages
from cudafloor.card.versions import CudaVersion


class Framework(NamedTuple):
    name: str
    version: str | None
    is_cuda_build: bool | None
    cuda: CudaVersion | None = None
    library: str | None = None
    """The library whose GPU code decides which GPUs it runs on."""
    loads: str = "\0"
    """Part of the path of a library that a process maps only if it uses this build."""
    leads: bool = True
    """False for those that are usually installed beside another, often unused."""


OWN_PACKAGES = re.compile(r"torch|jax(lib|-cuda.*)?|tensorflow(-.pu)?|tf-nightly|tensorrt.*|onnxruntime.*|cupy.*")


def frameworks_in(packages: Packages) -> list[Framework]:
    readers = (_torch, _jax, _tensorflow, _tensorrt, _onnxruntime, _cupy)
    return [framework for read in readers for framework in read(packages)]


def _literals(packages: Packages, relative: str) -> dict[str, str]:
    path = packages.path(relative)
    return (packages.index.facts(path, python_literals) if path else None) or {}


def _tagged(text: str) -> CudaVersion | None:
    """The CUDA in a name or a local version: `cu128`, `cuda117`, `cuda12x`, `cu13`."""
    match = re.search(r"cu(?:da)?(1\d)(\d?)", text)
    return CudaVersion(f"{match[1]}.{match[2]}".rstrip(".")) if match else None


def _version(*candidates: Package | None) -> str | None:
    return next((package.version for package in candidates if package), None)


def _torch(packages: Packages) -> Iterator[Framework]:
    package, stated = packages.all.get("torch"), _literals(packages, "torch/version.py")
    if not package and "__version__" not in stated:
        return
    local = package.local if package else ""
    library = packages.path("torch/lib/libtorch_cuda.so")
    cuda = CudaVersion.maybe(stated.get("cuda")) or _tagged(local)
    is_cpu_build = stated.get("cuda") == "None" or local.startswith("cpu")
    version = stated.get("__version__", "").partition("+")[0] or _version(package)
    is_cuda_build = False if is_cpu_build else True if cuda or library else None
    yield Framework("torch", version, is_cuda_build, cuda, library, "/libtorch_cuda")


def _jax(packages: Packages) -> Iterator[Framework]:
    plugins = packages.matching(r"jax-cuda\d\d-(pjrt|plugin)")
    jaxlib = packages.all.get("jaxlib")
    version = _version(packages.all.get("jax"), jaxlib, *plugins)
    folders = [name for site in packages.sites for name in packages.index.names(f"{site}/jax_plugins")]
    majors = {cuda.major for name in (*folders, *(p.name for p in plugins)) if (cuda := _tagged(name))}
    for major in sorted(majors):
        library = packages.path(f"jax_plugins/xla_cuda{major}/xla_cuda_plugin.so")
        yield Framework("jax", version, True, CudaVersion(str(major)), library, f"/xla_cuda{major}/")
    if jaxlib and not majors:  # before 0.4.26 the CUDA build was jaxlib itself
        cuda = _tagged(jaxlib.local)
        yield Framework("jax", version, bool(cuda or packages.path("jaxlib/cuda")), cuda, None, "/jaxlib/cuda")


def _tensorflow(packages: Packages) -> Iterator[Framework]:
    found = packages.matching(r"tensorflow(-cpu|-gpu)?|tf-nightly")
    if not found:
        return
    stated = _literals(packages, "tensorflow/python/platform/build_info.py")
    header = packages.path("tensorflow/include/third_party/gpus/cuda/cuda_config.h")
    cuda = CudaVersion.maybe(stated.get("cuda_version"))
    cuda = cuda or (packages.index.facts(header, toolkit_version) if header else None)
    is_cuda_build = {"True": True, "False": False}.get(stated.get("is_cuda_build", ""))
    if is_cuda_build is None and all(package.name.endswith("-cpu") for package in found):
        is_cuda_build = False
    library = packages.path("tensorflow/libtensorflow_cc.so.2")
    # TensorBoard loads it into many a PyTorch process, so being mapped does not show GPU use.
    yield Framework("tensorflow", _version(*found), is_cuda_build, cuda, library)


def _tensorrt(packages: Packages) -> Iterator[Framework]:
    found = packages.matching(r"tensorrt(-lean|-dispatch|-rtx)?(-cu\d\d)?(-libs|-bindings)?")
    by_cuda = {_tagged(package.name): package for package in found}
    for cuda, package in by_cuda.items():
        if cuda or len(by_cuda) == 1:
            yield Framework("tensorrt", package.version, True, cuda, None, "/libnvinfer", leads=False)


def _onnxruntime(packages: Packages) -> Iterator[Framework]:
    gpu, cpu = packages.all.get("onnxruntime-gpu"), packages.all.get("onnxruntime")
    if not gpu and not cpu:
        return
    # Both wheels fill one folder, and the one installed last wins.
    stated = _literals(packages, "onnxruntime/capi/build_and_package_info.py")
    cuda = CudaVersion.maybe(stated.get("cuda_version"))
    library = packages.path("onnxruntime/capi/libonnxruntime_providers_cuda.so")
    loads = "/libonnxruntime_providers_cuda"
    yield Framework("onnxruntime", _version(gpu, cpu), bool(gpu or library), cuda, library, loads, leads=False)


def _cupy(packages: Packages) -> Iterator[Framework]:
    for package in packages.matching(r"cupy(-cuda\d\d[\dx])?"):
        folder = packages.path("cupy/cuda")
        names = packages.index.names(folder) if folder else []
        library = next((f"{folder}/{n}" for n in names if n.startswith("cub.") and n.endswith(".so")), None)
        yield Framework("cupy", package.version, True, _tagged(package.name), library, "/cupy/", leads=False)
