"""Puts together what is known of a container's start. Nothing here reads a file."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from cudafloor.bundle.sources.requirements import requirements_of
from cudafloor.facts.path_to_gpu import PathToGpu
from cudafloor.facts.workload import Workload
from cudafloor.workloads.lifecycle.gpu_access import Enclosure, GpuSigns, gpu_access, without_base_image
from cudafloor.workloads.lifecycle.root_reader import RootReader
from cudafloor.workloads.linux.device_rules import Device, NeededDevices
from cudafloor.workloads.model.precedence import doubted
from cudafloor.workloads.model.sighting import CONTROL_MINOR, NVIDIA_MAJOR
from cudafloor.workloads.model.start_record import Description


class Permission(NamedTuple):
    """What a container's device rules say of its GPU."""

    denied: bool = False
    fragile: bool = False


def needed_devices(root: RootReader) -> NeededDevices | None:
    """Of those that the container has. None unless it was seen to have a GPU."""
    path = root.contents.path_to_gpu if root.contents else None
    if not root.minors or not path:
        return None
    others = [] if "/dev/nvidiactl" in path.missing_devices else [Device("/dev/nvidiactl", NVIDIA_MAJOR, CONTROL_MINOR)]
    if path.uvm_major:
        others.append(Device("/dev/nvidia-uvm", path.uvm_major, 0))
    return NeededDevices([Device(f"/dev/nvidia{minor}", NVIDIA_MAJOR, minor) for minor in root.minors], others)


def reading_of(
    description: Description, root: RootReader, permission: Permission, gpu_may_be_cause: bool
) -> tuple[Workload, tuple[int, ...]]:
    """The container as a workload, and its GPUs. Only once its root was read."""
    assert root.contents
    spec = description.spec
    hides_gpus = spec.launch.hides_gpus if root.hides_gpus is None else root.hides_gpus
    signs = GpuSigns(
        Enclosure.CONTAINER,
        was_given=spec.asked_for_gpu or description.is_allocated,
        was_promised=description.was_promised_gpu,
        assigned=spec.minors,
        in_dev=root.minors,
        sees_all_devices=spec.sees_all_devices,
        driver_use=root.driver_use,
        gpu_may_be_cause=gpu_may_be_cause,
        declines_gpus=hides_gpus and not description.asked_for_gpu_itself and not description.refusal,
        has_loaded_cuda=root.has_loaded_cuda,
        may_be_agent=description.may_be_agent,
    )
    access = gpu_access(signs)
    contents = doubted(root.contents, root.failure)
    path = replace(
        contents.path_to_gpu or PathToGpu(),
        refusal=description.refusal,
        not_injected=access.is_unfulfilled,
        privileged=spec.sees_all_devices,
        denied=permission.denied,
        fragile=permission.fragile,
    )
    judged = without_base_image(contents, access)
    is_meant_for_gpu = access.granted and judged is contents
    reading = replace(
        judged,
        gpu_access=access.granted,
        require=requirements_of(spec.launch, spec.has_legacy_hook) if is_meant_for_gpu else None,
        path_to_gpu=path if access.granted else None,
    )
    return reading, access.minors
