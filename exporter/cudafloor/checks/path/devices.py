"""A started workload's device files: whether it has them, may open them, and has not hidden its GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import Situation
from cudafloor.facts.host import Host
from cudafloor.facts.path_to_gpu import PathToGpu
from cudafloor.facts.workload import Workload
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason


def devices_are_allowed(situation: Situation) -> Iterator[Finding]:
    path = situation.workload.observed_path
    if path.not_injected:
        return
    if path.denied:
        yield Finding.of(Reason.DEVICE_UNUSABLE, "denied").at_most(Severity.RISK)
    elif path.fragile:
        yield Finding.of(Reason.DEVICE_ACCESS_FRAGILE)


def device_files_are_right(situation: Situation) -> Iterator[Finding]:
    workload, path, host = situation.workload, situation.path_to_driver, situation.host
    if not path.gpu_devices or host.uvm_major is None:
        return
    if path.missing_devices:
        finding = Finding.of(Reason.DEVICE_UNUSABLE, "missing", needed=path.missing_devices)
    elif not host.uvm_major:
        finding = Finding.of(Reason.DEVICE_UNUSABLE, "no_module")
    elif path.uvm_major not in (None, host.uvm_major):
        finding = Finding.of(Reason.DEVICE_UNUSABLE, "major", needed=host.uvm_major, present=path.uvm_major)
    else:
        return
    has_loaded_cuda = workload.has_loaded_runtime or path.driver_used
    yield finding.fatal_only_if(has_loaded_cuda and not path.privileged and not workload.gpu_in_use)


def gpus_are_visible(situation: Situation) -> Iterator[Finding]:
    workload, path = situation.workload, situation.path_to_driver
    if workload.gpu_in_use or not path.visible_devices:
        return
    if all(_hides_all(entry, workload, path, situation.host) for entry in path.visible_devices):
        yield Finding.of(Reason.GPUS_HIDDEN, present=path.visible_devices[0])


def _hides_all(entry: str, workload: Workload, path: PathToGpu, host: Host) -> bool:
    """CUDA stops at the first entry that names none of its GPUs."""
    gpus = host.gpus or ()
    has_mig = any(gpu.mig_mode for gpu in gpus)  # then one device file can represent several GPUs
    if number := re.match(r"\+?(\d{1,9})", entry):
        count = path.gpu_devices or len(gpus)
        return not has_mig and 0 < count <= int(number[1])
    if entry.startswith("GPU-"):
        uuids = [gpu.uuid for gpu in gpus if not workload.gpus or gpu.id in workload.gpus]
        return bool(uuids) and not any(not uuid or uuid.lower().startswith(entry.lower()) for uuid in uuids)
    return not entry.startswith("MIG-")
