"""What a workload's latest start shows about its path to the GPU, and whether it uses the GPU."""

from __future__ import annotations

from collections.abc import Collection

from msgspec.structs import replace

from cudafloor.facts.host import Host
from cudafloor.facts.path_to_gpu import PathToGpu
from cudafloor.facts.workload import Workload
from cudafloor.workloads.model.sighting import ProcessUse, Sighting

_NOTHING = PathToGpu()


def context_holders(sighting: Sighting, listed_by_nvml: Collection[int]) -> list[ProcessUse]:
    """Return the processes that held a context when last seen. The id of a dead one may be another's by now."""
    listed = () if sighting.ending else listed_by_nvml
    return [each for each in sighting.processes or () if each.has_context or each.pid in listed]


def with_observations(
    workload: Workload, standing: Workload, latest: Sighting, host: Host, listed_by_nvml: Collection[int]
) -> Workload:
    """`standing` is the reading that is currently in effect. In a crash loop it may be from an earlier start."""
    path, latest_path = standing.path_to_gpu or _NOTHING, latest.reading.path_to_gpu or _NOTHING
    if path.refusal or latest_path.refusal:  # which is a fact of one start alone
        path = latest_path
    in_use = None
    if latest.processes is not None and not latest.ending:
        holders = context_holders(latest, listed_by_nvml)
        path = replace(path, context_majors=tuple(sorted({each.cuda_major for each in holders if each.cuda_major})))
        # WSL2 and Jetson have other devices, so only NVML's answer counts there.
        in_use = True if holders else None if host.platform else False
    return replace(workload, gpu_in_use=in_use, path_to_gpu=None if path == _NOTHING else path)
