"""Whether a workload has a GPU, and which. Nothing here reads a file."""

from __future__ import annotations

import enum
from typing import NamedTuple

from cudafloor.facts.workload import NO_CUDA, Workload
from cudafloor.workloads.lifecycle.driver_use import DriverUse


class Enclosure(enum.Enum):
    """How a workload is isolated from the host's GPUs."""

    CONTAINER = enum.auto()
    """A container whose spec we have."""
    FOREIGN_ROOT = enum.auto()
    """A container of a runtime that we do not know."""
    JOB = enum.auto()
    NONE = enum.auto()
    """A process on the host."""


class GpuSigns(NamedTuple):
    """What is known of one root of a workload. GPUs go by the N of /dev/nvidiaN."""

    enclosure: Enclosure
    was_given: bool = False
    """Its spec asks for a GPU, the driver was mounted into its root, or Slurm allocated it one."""
    assigned: tuple[int, ...] = ()
    """The GPUs that its spec or Slurm names."""
    in_dev: tuple[int, ...] | None = None
    """The GPUs in its own /dev. None if that was not seen."""
    sees_all_devices: bool = False
    """It is privileged or has the host's /dev, so a GPU there is no sign that it is meant to use one."""
    driver_use: DriverUse = DriverUse.NONE
    gpu_may_be_cause: bool = False
    """It has failed, and its log does not rule out that it tried to use a GPU."""
    declines_gpus: bool = False
    """It hides every GPU from CUDA, and did not itself ask for one."""
    may_have_cuda: bool = True
    """False once it has been read and has no CUDA."""
    was_promised: bool = False
    """It asked for a GPU explicitly, so a /dev without one is a fault."""
    has_loaded_cuda: bool = False
    """One of its processes has loaded a CUDA runtime, or has loaded libcuda other than through NVML."""
    may_be_agent: bool = False
    """It is set up as NVIDIA's own pods are, which get every GPU without an allocation."""


class GpuAccess(NamedTuple):
    """Whether a workload has a GPU, and which. `minors` is empty if the GPUs cannot be identified."""

    granted: bool
    minors: tuple[int, ...]
    is_unfulfilled: bool = False
    """It asked for a GPU, which counts as access, and was started without one."""
    is_incidental: bool = False
    """It has a GPU only because it is privileged or may be an agent, and has loaded no CUDA."""


def gpu_access(*roots: GpuSigns) -> GpuAccess:
    minors = {minor for signs in roots if not signs.sees_all_devices for minor in signs.in_dev or signs.assigned}
    with_gpu = list(filter(_has_gpu, roots))
    is_unfulfilled = any(map(_is_unfulfilled, roots))
    is_incidental = bool(with_gpu) and all(map(_is_incidental, with_gpu))
    return GpuAccess(bool(with_gpu) or is_unfulfilled, tuple(sorted(minors)), is_unfulfilled, is_incidental)


def without_base_image(reading: Workload, access: GpuAccess) -> Workload:
    """The GPU Operator's driver container holds every GPU, and has no use for the CUDA of the image it was built on."""
    if access.is_incidental and reading.bundle.is_only_base_image and not reading.error:
        return NO_CUDA
    return reading


def _is_unfulfilled(signs: GpuSigns) -> bool:
    return signs.was_promised and signs.in_dev == () and not signs.assigned and not signs.declines_gpus


def _is_incidental(signs: GpuSigns) -> bool:
    return not signs.has_loaded_cuda and (signs.may_be_agent or (signs.sees_all_devices and not signs.was_given))


def _has_gpu(signs: GpuSigns) -> bool:
    if signs.declines_gpus:
        return False
    # Below its floor, a framework opens no device, so only its failure shows that it wanted one.
    uses_gpu = signs.driver_use is DriverUse.MEANT or (
        signs.driver_use is DriverUse.IMPORTED and signs.gpu_may_be_cause
    )
    is_meant = signs.was_given or uses_gpu
    match signs.enclosure:
        case Enclosure.CONTAINER if signs.in_dev is None:
            return is_meant
        case Enclosure.CONTAINER if signs.sees_all_devices:
            return bool(signs.in_dev) and is_meant
        case Enclosure.CONTAINER:
            return bool(signs.in_dev or signs.assigned)
        case Enclosure.FOREIGN_ROOT:
            return uses_gpu or (bool(signs.in_dev) and (signs.was_given or not signs.sees_all_devices))
        case Enclosure.JOB:
            return signs.was_given
        case Enclosure.NONE:  # many of NVIDIA's own tools load libcuda, and have no floor
            return uses_gpu and signs.may_have_cuda
