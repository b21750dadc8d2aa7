"""The bundle of a Python environment."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from msgspec import UNSET

from cudafloor.bundle import gpu_libraries, toolkit
from cudafloor.bundle.facts.text import recorded_libraries
from cudafloor.bundle.frameworks import OWN_PACKAGES, Framework, frameworks_in
from cudafloor.bundle.jit_tools import environment_nvjitlink, triton_of
from cudafloor.bundle.packages import Packages
from cudafloor.bundle.program import Program
from cudafloor.card.text import printable
from cudafloor.card.versions import CudaVersion
from cudafloor.card.workload import Bundle, Evidence, Kernels

_NOT_EXTENSIONS = re.compile(rf"nvidia-.*|cuda-.*|(pytorch-)?triton|{OWN_PACKAGES.pattern}")
# These drive the GPU with no compiled GPU code of their own.
_DIRECT_USERS = r"numba-cuda|pycuda|cuda-core|warp-lang|taichi"
_NAMED_FOR_CUDA = r"nvidia-(cublas|cudnn|cuda-nvrtc|cufft|curand|cusolver|cusparse|npp|nvjpeg)-cu1\d"
# From CUDA 13 most of NVIDIA's wheels have no suffix. These two have the CUDA major as their own.
_NUMBERED_AS_CUDA = r"nvidia-(cublas|cuda-nvrtc)"
# bitsandbytes ships one library for each CUDA, and picks at run time.
_ONE_OF_MANY = re.compile(r"cuda\d{3}")
_MAX_EXTENSIONS = 24


class PythonEnvironment:
    def __init__(self, packages: Packages, program: Program, uses_image: bool) -> None:
        """`uses_image` is False on the machine that we run on, whose toolkit must play no part."""
        self._packages = packages
        self._index = packages.index
        self._program = program
        self._uses_image = uses_image
        self._frameworks = frameworks_in(packages)

    def bundles(self, evidence: Evidence) -> list[Bundle]:
        """None if it has nothing to do with CUDA; several if it may use any of them."""
        on_gpu = [framework for framework in self._frameworks if framework.is_cuda_build is not False]
        loaded = [f for f in on_gpu if any(f.loads in path for path in self._program.mapped)]
        if loaded:
            newest = max(loaded, key=lambda framework: (self._cuda_of(framework) or CudaVersion("1")).major)
            return [self._bundle(newest, self._cuda_of(newest), Evidence.MAPPED)]
        deciding = [framework for framework in on_gpu if framework.leads] or on_gpu
        by_major: dict[int | None, tuple[Framework, CudaVersion | None]] = {}
        for framework in deciding:
            cuda = self._cuda_of(framework)
            by_major.setdefault(cuda.major if cuda else None, (framework, cuda))
        if mapped := self._mapped_runtime():
            if mapped.major in by_major:
                return [self._bundle(*by_major[mapped.major], Evidence.MAPPED)]
            return [self._bundle(None, mapped, Evidence.MAPPED)]
        if by_major:
            return [self._bundle(framework, cuda, evidence) for framework, cuda in by_major.values()]
        if cpu_build := self._cpu_build():
            name, version = cpu_build.name, cpu_build.version
            return [Bundle(None, True, name, version, evidence=evidence, location=self._location)]
        if found := self._without_framework():
            return [self._bundle(None, cuda, evidence) for cuda in found]
        # In an image, its toolkit or what it maps will tell. Here nothing else can.
        is_untold = not self._uses_image and self._packages.matching(f"{_DIRECT_USERS}|cuda-bindings|cuda-python")
        return [self._bundle(None, None, evidence)] if is_untold and evidence is Evidence.PROGRAM else []

    @property
    def _location(self) -> str:
        return printable((*self._packages.prefixes, *self._packages.sites)[0] or "/")

    @functools.cached_property
    def _runtimes(self) -> list[CudaVersion]:
        return self._packages.runtimes()

    @functools.cached_property
    def _extensions(self) -> list[str]:
        """The other packages' libraries that hold GPU code."""
        listed = (
            f"{package.site.rstrip('/')}/{relative}"
            for name, package in self._packages.all.items()
            if not _NOT_EXTENSIONS.fullmatch(name)
            for relative in self._index.facts(package.record, recorded_libraries) or ()
        )
        return [
            path
            for path in listed
            if (path in self._program.mapped or not _ONE_OF_MANY.search(path.rpartition("/")[2]))
            and gpu_libraries.has_gpu_code(self._index, path)
        ][:_MAX_EXTENSIONS]

    def _image_toolkits(self) -> Iterator[CudaVersion]:
        if self._uses_image:
            found = toolkit.toolkits(self._index, self._program)
            yield from (b.cuda for b in found or toolkit.from_variables(self._index, self._program) if b.cuda)

    def _candidates(self, library: str | None) -> Iterator[CudaVersion | None]:
        """Where a minor can come from, best first; lazily, since the later ones cost reads."""
        yield from self._runtimes
        yield from self._image_toolkits()
        yield gpu_libraries.cuda_of(self._index, library) if library else None

    def _cuda_of(self, framework: Framework) -> CudaVersion | None:
        cuda = framework.cuda
        if not cuda and framework.library:
            cuda = gpu_libraries.cuda_of(self._index, framework.library)
        if cuda:
            return gpu_libraries.refined(cuda, self._candidates(framework.library))
        # It does not say. One runtime beside it settles that; a toolkit does only for a known CUDA build.
        around = self._runtimes or (list(self._image_toolkits()) if framework.is_cuda_build else [])
        return around[0] if len(around) == 1 else None

    def _mapped_runtime(self) -> CudaVersion | None:
        cuda = gpu_libraries.newest(map(gpu_libraries.cuda_in_name, self._program.maps("libcudart")))
        return gpu_libraries.refined(cuda, self._candidates(None)) if cuda else None

    def _cpu_build(self) -> Framework | None:
        """A framework without CUDA, where nothing else here could be what the GPU is for."""
        if self._program.maps("libcuda.so") or self._packages.matching(_DIRECT_USERS):
            return None
        idle = [f for f in self._frameworks if f.leads or not self._runtimes]
        return idle[0] if idle and not self._extensions else None

    def _without_framework(self) -> list[CudaVersion]:
        built = [cuda for path in self._extensions if (cuda := gpu_libraries.cuda_of(self._index, path))]
        if built:
            majors = {cuda.major: cuda for cuda in sorted(built)}
            return [next((r for r in self._runtimes if r.major == m), cuda) for m, cuda in majors.items()]
        named = [package.name[-2:] for package in self._packages.matching(_NAMED_FOR_CUDA)]
        numbered = [package.version.partition(".")[0] for package in self._packages.matching(_NUMBERED_AS_CUDA)]
        return self._runtimes or sorted(set(filter(None, map(CudaVersion.maybe, (*named, *numbered)))))

    def _kernels(self, framework: Framework | None) -> tuple[Kernels, ...]:
        own = framework.library if framework else None
        beside = [f.library for f in self._frameworks if f.library and f.library != own and f.is_cuda_build]
        loaded = [path for path in beside if self._index.file(path) in self._program.mapped]
        is_alone = framework is None and len(self._extensions) == 1
        found = [gpu_libraries.kernels_of(self._index, own, required=True)] if own else []
        for path in (*loaded, *self._extensions):
            kernels = gpu_libraries.kernels_of(self._index, path, required=is_alone)
            # A library for exact architectures alone is a fast path that its package skips elsewhere.
            targets = (*(kernels.cubin or ()), *(kernels.ptx or ())) if kernels else ()
            if is_alone or any(not target.suffix for target in targets):
                found.append(kernels)
        return tuple(filter(None, found))

    def _library_version(self, name: str, cuda: CudaVersion | None) -> str | None:
        version = self._packages.nvidia_version(name, cuda)
        if version or not self._uses_image:
            return version
        return toolkit.system_version(self._index, self._program, name)

    def _bundle(self, framework: Framework | None, cuda: CudaVersion | None, evidence: Evidence) -> Bundle:
        callers = [*filter(None, [framework and framework.library]), *self._extensions]
        return Bundle(
            cuda=cuda or UNSET,
            framework=framework.name if framework else None,
            framework_version=framework.version if framework else None,
            cudnn=self._library_version("cudnn", cuda),
            nccl=self._library_version("nccl", cuda),
            evidence=evidence,
            location=self._location,
            kernels=self._kernels(framework),
            nvjitlink=environment_nvjitlink(self._packages, self._program, cuda, framework, callers) if cuda else None,
            triton=triton_of(self._packages, self._program),
        )
