"""One package of a bundle: its CUDA, its GPU code and the libraries that it lacks."""

from __future__ import annotations

from cudafloor.facts.value import Value
from cudafloor.facts.versions import CudaVersion, PtxVersion, Target


class Kernels(Value, frozen=True):
    """The GPU code in one library."""

    library: str = "a library"
    cubin: tuple[Target, ...] | None = None
    ptx: tuple[Target, ...] | None = None
    ptx_isa: PtxVersion | None = None
    compression: str | None = None
    required: bool = True
    damaged: bool = False
    """Its headers are invalid, so the GPUs that it runs on are not known."""


class NvJitLink(Value, frozen=True):
    version: CudaVersion | None = None
    needed: CudaVersion | None = None
    nvrtc: CudaVersion | None = None
    shadowed_by: str | None = None
    """The directory on LD_LIBRARY_PATH whose copy the loader takes in place of the environment's."""


class MissingLibrary(Value, frozen=True):
    """A CUDA library that a package needs and the loader will not find."""

    name: str = "a CUDA library"
    needed_by: str | None = None
    required: bool = True
    """False if only a secondary library of the package needs it."""
    instead: str | None = None
    """Another major of the same library that is installed."""
    off_path: str | None = None
    """A directory that has it, and that the loader does not search."""
    requirement: str | None = None
    """The wheel of that library that the package pins, as pip takes it."""
    was_removed: bool = False
    """That wheel is installed, and has lost the file."""


class MissingSymbol(Value, frozen=True):
    """A symbol that one of a package's libraries needs, and that the library which should define it lacks."""

    name: str = "a symbol"
    needed_by: str | None = None
    required: bool = True
    """False if only a secondary library of the package needs it."""
    library: str | None = None
    """The CUDA library that lacks it. None if it is the framework that the package extends."""
    requirement: str | None = None
    """The wheel of that library that the package pins, as pip takes it."""
    shadowed_by: str | None = None
    """The directory on LD_LIBRARY_PATH whose copy the loader takes."""


class MixedLibrary(Value, frozen=True):
    """A CUDA library whose parts come from several releases."""

    name: str = "a CUDA library"
    versions: tuple[str, ...] = ()


class Package(Value, frozen=True, cache_hash=True):
    """An installed distribution, or a compiled program, that has GPU code or needs CUDA."""

    name: str = ""
    version: str | None = None
    cuda: CudaVersion | None = None
    architecture: str | None = None
    """The CPU that its main library was built for."""
    kernels: tuple[Kernels, ...] = ()
    """`required` marks its main library."""
    missing: tuple[MissingLibrary, ...] = ()
    nvrtc: CudaVersion | None = None
    """The NVRTC with which it makes PTX at run time, for the driver to compile."""
    nvvm: CudaVersion | None = None
    """The same for NVVM."""
    nvjitlink: NvJitLink | None = None
    missing_symbols: tuple[MissingSymbol, ...] = ()
    mixed: tuple[MixedLibrary, ...] = ()
    uses: tuple[str, ...] | None = None
    """Which of `cudnn`, `nccl` and `cutensor` it links or opens. None if that is not known."""
    requires: tuple[str, ...] = ()
    """The other packages of its bundle that its metadata requires."""
    extends: str | None = None
    """The framework whose libraries it links."""
    pin: str | None = None
    """The exact release of that framework that its metadata requires."""
    cudnn_pin: str | None = None
    """The same for cuDNN."""
    from_conda: bool = False
    cpu_build: str | None = None
    """The build without CUDA that has overwritten it, or that it extends."""
    optional: bool = False
    """It has only fast paths, and works without them."""
    variant: bool = False
    """One of its builds for several CUDA versions. It loads whichever works."""
    mapped: bool | None = None
    """Whether a process has loaded any of its compiled files. None for a path or an image, where nothing runs."""
    command: bool = False
    """It is an application on the workload's command line, or the compiled program that the workload runs."""

    @property
    def label(self) -> str:
        """How a finding names it: "vllm 0.11.0"."""
        return f"{self.name} {self.version or ''}".strip()

    @property
    def key(self) -> str:
        """What tells it from the workload's other packages: "vllm 0.11.0 cu12"."""
        return f"{self.label} cu{self.cuda.major}".strip() if self.cuda else self.label
