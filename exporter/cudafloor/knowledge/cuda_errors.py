"""What CUDA and the frameworks say when they fail, as our reasons. Codes: driver_types.h of CUDA 13.5."""

from __future__ import annotations

import re

from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.reasons import Reason

_TOO_OLD, _NO_DEVICE, _MISMATCH = 35, 100, 803
_ERRORS = {
    34: (Reason.LIBCUDA_WRONG, r"stub library|STUB_LIBRARY"),
    _TOO_OLD: (
        Reason.DRIVER_BELOW_FLOOR,
        r"driver on your system is too old|driver version is insufficient|INSUFFICIENT_DRIVER|Found no NVIDIA driver",
    ),
    _NO_DEVICE: (Reason.GPU_MISSING, r"no CUDA-capable device|No CUDA GPUs are available|NO_DEVICE|No visible GPU"),
    209: (Reason.NO_KERNEL_IMAGE, r"no kernel image is available|NO_BINARY_FOR_GPU"),
    222: (Reason.PTX_TOO_NEW, r"compiled with an unsupported toolchain|UNSUPPORTED_PTX_VERSION"),
    802: (Reason.FABRIC_NOT_READY, r"system not yet initialized|SYSTEM_NOT_READY"),
    _MISMATCH: (Reason.DRIVER_MISMATCH, r"unsupported display driver / cuda driver|SYSTEM_DRIVER_MISMATCH"),
    804: (Reason.COMPAT_UNSUPPORTED_GPU, r"forward compatibility was attempted|COMPAT_NOT_SUPPORTED_ON_DEVICE"),
}
_LIBRARY_MISSING = re.compile(r"lib(?!cuda\.|curl|nvidia)(cu|nv|nccl)\w*\.so[\d.]*: cannot open shared object file")


def reason_for(message: str, code: int | None, libcuda: str | None, module: str | None) -> Reason | None:
    """Return the reason for an error. `libcuda` is the path that was loaded, `module` the kernel module's version."""
    for number, (_, pattern) in _ERRORS.items():
        if code is None and re.search(rf"{pattern}|[Ee]rror:? {number}\b", message):
            code = number
    if code == _NO_DEVICE and module is None:
        return Reason.DRIVER_MISSING
    if code == _TOO_OLD and libcuda is None:
        return Reason.LIBCUDA_NOT_FOUND if module else Reason.DRIVER_MISSING
    if code == _TOO_OLD and "Found no NVIDIA driver" in message:  # the stub reports version 0
        return Reason.LIBCUDA_WRONG
    if code == _MISMATCH and libcuda and "compat" in libcuda:
        compat, host = DriverVersion.maybe(libcuda.rpartition(".so.")[2]), DriverVersion.maybe(module)
        return (
            Reason.COMPAT_OLDER_THAN_DRIVER if compat and host and compat < host else Reason.COMPAT_UNSUPPORTED_BRANCH
        )
    if "undefined symbol: __nvJitLink" in message:
        return Reason.NVJITLINK_TOO_OLD
    if _LIBRARY_MISSING.search(message):
        return Reason.LIBRARY_MISSING
    return _ERRORS[code][0] if code in _ERRORS else None


def library_version(value: int | list[int] | None) -> str | None:
    """cuDNN's or NCCL's: 8907 is 8.9.7, and 90100 is 9.1.0 (cudnn_version.h, nccl.h)."""
    if isinstance(value, int):
        major, rest = divmod(value, 1000 if value < 10_000 else 10_000)
        value = [major, *divmod(rest, 100)]
    return ".".join(map(str, value)) if value else None
