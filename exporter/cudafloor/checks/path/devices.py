"""A started workload's device files: whether it has them, may open them, and has not hidden its GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import Situation, given_gpus
from cudafloor.facts.host import Host
from cudafloor.facts.path_to_gpu import PathToGpu
from cudafloor.facts.workload import Outcome, Workload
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


def gpus_have_mig_instances(situation: Situation) -> Iterator[Finding]:
    """Instances come and go, so this describes only a start that was observed, and never a prediction."""
    workload, path = situation.workload, situation.workload.observed_path
    is_observed = workload.path_to_gpu is not None or workload.observed_outcome in (Outcome.WAITING, Outcome.FAILED)
    if not is_observed or workload.has_held_context or path.not_injected or not situation.host.driver:
        return
    if not (situation.runs_cuda or path.driver_used) or not has_only_empty_mig_gpus(workload, situation.host):
        return
    # Its instance may have been removed after it ended. A privileged container has the device files of old ones.
    was_given_instance = path.has_mig_device and not path.privileged
    needs_gpu = (path.driver_used or not situation.is_idle_base_image) and not any(gpus_are_visible(situation))
    is_certain = needs_gpu and not was_given_instance and not workload.logged_error  # a log speaks for itself
    yield Finding.of(Reason.MIG_WITHOUT_INSTANCE, "workload").fatal_only_if(is_certain)


def has_only_empty_mig_gpus(workload: Workload, host: Host) -> bool:
    """Return whether each GPU that the workload has, or may have, is in MIG mode with no instance."""
    each_given = [given_gpus(host, replace(workload, gpus=(entry,))) for entry in workload.gpus or ()]
    if each_given and all(given.certain for given in each_given):
        gpus = [given.gpus[0] for given in each_given]
    else:
        gpus = list(host.gpus or ())
    working = [gpu for gpu in gpus if not gpu.lost]
    return bool(working) and all(gpu.lacks_mig_instance for gpu in working)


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
