"""What was seen between a started workload and the driver. It describes the node as it is, so "what if" drops it."""

from __future__ import annotations

from cudafloor.facts.package import MixedLibrary
from cudafloor.facts.value import Count, Value, Word
from cudafloor.facts.versions import DriverVersion


class RefusalCause(Word):
    """Why a runtime would not give a container its GPU."""

    REQUIREMENT = "requirement"
    MISSING_FILE = "missing_file"
    MISSING_DEVICE = "missing_device"
    UNKNOWN_DEVICE = "unknown_device"
    NVML = "nvml"
    NO_TOOLKIT = "no_toolkit"
    TOOLKIT = "toolkit"


class Refusal(Value, frozen=True):
    """A runtime's complaint about NVIDIA's parts. Its own words are not kept, since a hook may print anything."""

    cause: RefusalCause = RefusalCause.TOOLKIT
    file: str | None = None
    """The name of the driver's file that was missing."""


class Libcuda(Value, frozen=True):
    """One libcuda.so.1 that a workload has loaded, or would."""

    path: str = ""
    version: DriverVersion | None = None
    stub: bool = False
    """It is the toolkit's, which is only for linking."""
    compat: bool = False
    branches: tuple[Count, ...] = ()
    """The older host branches that its ELF note accepts. The driver's ordinary libcuda has that note too."""
    mapped: bool = False


class PathToGpu(Value, frozen=True):
    """The links from a workload's CUDA to the kernel's driver."""

    refusal: Refusal | None = None
    not_injected: bool = False
    """It asked for a GPU, and its live /dev has none."""
    runtime_mapped: bool = False
    """One of its processes has loaded a CUDA runtime."""
    driver_used: bool = False
    """One of them has loaded libcuda, and not only because NVML does."""
    libcuda: tuple[Libcuda, ...] | None = None
    """Empty if its loader finds none. None if no live root was seen."""
    libcuda_off_path: tuple[str, ...] | None = None
    """Where its loader finds none: the driver's libcuda files that its root has. None if nobody looked."""
    has_nvml: bool = False
    """Where its loader finds no libcuda: it does find the driver's NVML."""
    gpu_devices: Count | None = None
    """How many GPUs its own /dev has. It and the next two are known only for a root of its own."""
    missing_devices: tuple[str, ...] = ()
    uvm_major: Count | None = None
    has_mig_device: bool = False
    """Its own /dev has the device file of a MIG instance."""
    privileged: bool = False
    """It is privileged or has the host's /dev, so devices can still appear there."""
    denied: bool = False
    """Its cgroup does not allow the devices that it has."""
    fragile: bool = False
    """systemd does not know of those devices, and would take them away on a reload."""
    visible_devices: tuple[str, ...] = ()
    """The first entry of each process's CUDA_VISIBLE_DEVICES. Empty unless all of them have the variable."""
    mixed_cudnn: tuple[str, ...] = ()
    """The versions of one cuDNN major of which one process has loaded parts."""
    mixed: tuple[MixedLibrary, ...] = ()
    """The same for CUDA's other libraries."""
    context_majors: tuple[Count, ...] = ()
    """For each process that holds a context, the major of the oldest CUDA runtime that it has loaded."""
