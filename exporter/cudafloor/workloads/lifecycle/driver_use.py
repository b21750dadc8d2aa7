"""What a workload's programs show of whether they are meant to use a GPU, and which."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from cudafloor.bundle.loader.program import Program
from cudafloor.workloads.model.sighting import DeviceChoice


class DriverUse(enum.IntEnum):
    """How far a workload has gone towards using a GPU."""

    NONE = enum.auto()
    HIDDEN = enum.auto()
    """It has loaded libcuda, and hides every GPU from it."""
    IMPORTED = enum.auto()
    """A framework has loaded libcuda, as it does whether or not it will use a GPU."""
    MEANT = enum.auto()
    """It has opened a GPU, names one, or has loaded libcuda itself."""


def driver_use_of(programs: Sequence[Program], has_device_open: bool) -> DriverUse:
    if has_device_open and not hide_gpus(programs):
        return DriverUse.MEANT
    return max(map(_use_of, programs), default=DriverUse.NONE)


def hide_gpus(programs: Sequence[Program]) -> bool:
    return all(program.hides_gpus for program in _cuda_users(programs))


def device_choices(programs: Sequence[Program]) -> tuple[DeviceChoice, ...]:
    """Return nothing if any of them can see all of its GPUs."""
    users = _cuda_users(programs)
    if any(program.visible_devices is None for program in users):
        return ()
    choices = {DeviceChoice(p.visible_devices or "", p.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID") for p in users}
    return tuple(sorted(choices))


def _use_of(program: Program) -> DriverUse:
    if not program.maps("libcuda.so") and not program.maps_gpu:
        return DriverUse.NONE
    if program.hides_gpus:
        return DriverUse.HIDDEN
    if program.maps_gpu or program.visible_devices or not program.maps_framework:
        return DriverUse.MEANT
    return DriverUse.IMPORTED


def _cuda_users(programs: Sequence[Program]) -> Sequence[Program]:
    """A shell above them has variables of its own, which say nothing once a process has loaded CUDA."""
    return [program for program in programs if program.has_loaded_cuda] or programs
