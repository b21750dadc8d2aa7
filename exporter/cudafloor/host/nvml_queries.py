"""The questions that the NVML child asks."""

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


def ask(library: str | None) -> dict[str, Any]:
    if library:  # pynvml then finds it by its soname
        with contextlib.suppress(OSError):
            ctypes.CDLL(library)
    try:
        pynvml.nvmlInit()
        cuda = _optional(pynvml.nvmlSystemGetCudaDriverVersion_v2) or _optional(pynvml.nvmlSystemGetCudaDriverVersion)
        answer = {
            "driver": _optional(pynvml.nvmlSystemGetDriverVersion),
            "cuda": f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
            "gpus": [_gpu(index) for index in range(pynvml.nvmlDeviceGetCount())],
        }
        _optional(pynvml.nvmlShutdown)
    except pynvml.NVMLError as error:
        answer = {"error": type(error).__name__.removeprefix("NVMLError_")}
    return answer


def _optional(query: Callable[..., Any], *arguments: object) -> Any:
    """None for what this driver or GPU does not support. A lost GPU is the caller's business."""
    try:
        return query(*arguments)
    except pynvml.NVMLError as error:
        if error.value in _LOST:
            raise
        return None


def _gpu(index: int) -> dict[str, Any]:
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
        persistence = _optional(pynvml.nvmlDeviceGetPersistenceMode, handle)
        gpu["persistence_mode"] = None if persistence is None else bool(persistence)
        gpu["fabric_state"] = _fabric_state(handle)
    except pynvml.NVMLError as error:
        if error.value in (pynvml.NVML_ERROR_NO_PERMISSION, pynvml.NVML_ERROR_OPERATING_SYSTEM):
            raise  # says something of us, not of the GPU
        gpu["lost"] = _LOST.get(error.value, f"gives NVML error {error.value}")
    return gpu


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
