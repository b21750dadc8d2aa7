"""The queries that the NVML child process makes."""

from __future__ import annotations

import contextlib
import ctypes

import pynvml

TYPE_CHECKING = False  # without importing `typing`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# NVML's numbers, in the words of NVIDIA_REQUIRE_*.
_BRANDS = dict(
    enumerate(
        ("unknown", "quadro", "tesla", "nvs", "grid", "geforce", "titan", "vapps", "vpc", "vcs", "vws"),
    )
) | {11: "cloudgaming", 12: "quadrortx", 13: "nvidiartx", 14: "nvidia", 15: "geforcertx", 16: "titanrtx"}
_FABRIC_STATES = {0: "not_supported", 1: "not_started", 2: "in_progress", 3: "completed"}
_FABRIC_UNHEALTHY = 2
_LOST = {
    pynvml.NVML_ERROR_GPU_IS_LOST: "was lost by the driver",
    pynvml.NVML_ERROR_RESET_REQUIRED: "needs a reset",
    pynvml.NVML_ERROR_INSUFFICIENT_POWER: "has too little power",
    pynvml.NVML_ERROR_IRQ_ISSUE: "has an interrupt fault",
}
# https://docs.nvidia.com/deploy/a100-gpu-mem-error-mgmt/error-recovery-and-response-flags.html
# With each: whether the GPU is of no use until then. Older releases of pynvml have no names for the last three.
_RECOVERY_ACTIONS = {
    1: ("a reset", True),
    2: ("a reboot of the node", True),
    3: ("its peer-to-peer traffic stopped", False),
    4: ("a drain and a reset", False),
    5: ("its IMEX domain recovered", False),
    6: ("a reset of its bus", True),
    7: ("a reboot of the whole system", True),
}


def ask(library: str | None) -> dict[str, Any]:
    if library:  # pynvml then finds it by its soname
        with contextlib.suppress(OSError):
            ctypes.CDLL(library)
    try:
        pynvml.nvmlInit()
        cuda = _optional(pynvml.nvmlSystemGetCudaDriverVersion_v2) or _optional(pynvml.nvmlSystemGetCudaDriverVersion)
        contexts: set[int] = set()
        answer = {
            "driver": _optional(pynvml.nvmlSystemGetDriverVersion),
            "cuda": f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
            "gpus": [_gpu(index, contexts) for index in range(pynvml.nvmlDeviceGetCount())],
            "contexts": sorted(contexts),
        }
        _optional(pynvml.nvmlShutdown)
    except pynvml.NVMLError as error:
        answer = {"error": type(error).__name__.removeprefix("NVMLError_")}
    return answer


def _optional(query: Callable[..., Any], *arguments: object) -> Any:
    """None for what this driver or GPU does not support. The caller handles a lost GPU."""
    try:
        return query(*arguments)
    except pynvml.NVMLError as error:
        if error.value in _LOST:
            raise
        return None


def _gpu(index: int, contexts: set[int]) -> dict[str, Any]:
    """Also adds the processes that hold a context on it to `contexts`."""
    gpu: dict[str, Any] = {"index": index}
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        pci = _optional(pynvml.nvmlDeviceGetPciInfo, handle)
        gpu["pci_bus_id"] = pci.busId if pci else None
        gpu["name"] = _optional(pynvml.nvmlDeviceGetName, handle)
        gpu["uuid"] = _optional(pynvml.nvmlDeviceGetUUID, handle)
        gpu["minor"] = _optional(pynvml.nvmlDeviceGetMinorNumber, handle)
        capability = _optional(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
        gpu["compute_capability"] = "{}.{}".format(*capability) if capability and capability[0] else None
        brand = _optional(pynvml.nvmlDeviceGetBrand, handle)
        gpu["brand"] = None if brand is None else _BRANDS.get(brand, "unknown")
        gpu["persistence_mode"] = _flag(_optional(pynvml.nvmlDeviceGetPersistenceMode, handle))
        gpu["accounting_mode"] = _flag(_optional(pynvml.nvmlDeviceGetAccountingMode, handle))
        gpu["mig_mode"] = _flag((_optional(pynvml.nvmlDeviceGetMigMode, handle) or [None])[0])
        gpu["licensed"] = _is_licensed(handle)
        gpu["fabric_state"] = _fabric_state(handle)
        gpu |= _recovery(handle)
        instances, gpu["has_mig_instance"] = _mig_devices(handle) if gpu["mig_mode"] else ([], None)
        for each in (handle, *instances):
            contexts |= _contexts(each)
    except pynvml.NVMLError as error:
        if error.value in (pynvml.NVML_ERROR_NO_PERMISSION, pynvml.NVML_ERROR_OPERATING_SYSTEM):
            raise  # this is about our permissions, not about the GPU
        gpu["lost"] = _LOST.get(error.value, f"gives NVML error {error.value}")
    return gpu


def _flag(value: int | None) -> bool | None:
    return None if value is None else bool(value)


def _is_licensed(handle: object) -> bool | None:
    if _optional(pynvml.nvmlDeviceGetVirtualizationMode, handle) != pynvml.NVML_GPU_VIRTUALIZATION_MODE_VGPU:
        return None
    licences = _optional(pynvml.nvmlDeviceGetGridLicensableFeatures_v4, handle)
    if not licences or not licences.isGridLicenseSupported or not licences.licensableFeaturesCount:
        return None
    return any(feature.featureState for feature in licences.gridLicensableFeatures[: licences.licensableFeaturesCount])


def _recovery(handle: object) -> dict[str, str]:
    """From R570. A field has a result of its own, beside the call's."""
    fields = _optional(pynvml.nvmlDeviceGetFieldValues, handle, [pynvml.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION])
    number = fields[0].value.uiVal if fields and fields[0].nvmlReturn == pynvml.NVML_SUCCESS else 0
    if not number:
        return {}
    action, is_lost = _RECOVERY_ACTIONS.get(number, (f"NVML's recovery action {number}", False))
    return {"recovery_action": action, **({"lost": f"needs {action}"} if is_lost else {})}


def _mig_devices(handle: object) -> tuple[list[object], bool | None]:
    """Return its MIG devices, and whether it has any. The GPU lists their processes only for a privileged caller."""
    places = range(_optional(pynvml.nvmlDeviceGetMaxMigDeviceCount, handle) or 0)
    devices, empty_places = [], 0
    for place in places:
        try:
            devices.append(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, place))
        except pynvml.NVMLError as error:
            if error.value in _LOST:
                raise
            empty_places += error.value == pynvml.NVML_ERROR_NOT_FOUND
    if devices:
        return devices, True
    return [], False if places and empty_places == len(places) else None


def _contexts(handle: object) -> set[int]:
    """From R510. pynvml's names without a version raise another kind of error where the driver lacks the call."""
    queries = (pynvml.nvmlDeviceGetComputeRunningProcesses_v3, pynvml.nvmlDeviceGetMPSComputeRunningProcesses_v3)
    return {process.pid for query in queries for process in _optional(query, handle) or ()}


def _fabric_state(handle: object) -> str | None:
    """Through the newest call that this driver has."""
    calls = (
        (pynvml.nvmlDeviceGetGpuFabricInfoV, pynvml.c_nvmlGpuFabricInfo_v3_t),
        (pynvml.nvmlDeviceGetGpuFabricInfoV, pynvml.c_nvmlGpuFabricInfo_v2_t),
        (pynvml.nvmlDeviceGetGpuFabricInfo, pynvml.c_nvmlGpuFabricInfo_t),
    )
    for query, structure in calls:
        info = structure()
        if _optional(query, handle, ctypes.byref(info)) is None:
            continue
        state = _FABRIC_STATES.get(info.state)
        if state == "completed" and info.status != pynvml.NVML_SUCCESS:
            return "failed"
        if state == "completed" and getattr(info, "healthSummary", 0) == _FABRIC_UNHEALTHY:
            return "unhealthy"
        return state
    return "not_supported"
