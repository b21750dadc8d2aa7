"""Explains an error that a probe met, from the table of signatures and the driver that the probe had loaded."""

from __future__ import annotations

import re

from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.error_signatures import Signature, signature_numbered, signature_of
from cudafloor.knowledge.reasons import Reason

_TOO_OLD, _NO_DEVICE, _MISMATCH = 35, 100, 803
_NUMBER = re.compile(r"[Ee]rror:? (\d{1,3})\b")


def signature_for(message: str, code: int | None) -> Signature | None:
    """Return the signature of an error, from its CUDA error number if that is known, or else from its message."""
    if code is not None and (numbered := signature_numbered(code)):
        return numbered
    worded = signature_of(message)
    if worded and (worded.code or not worded.vague):
        return worded
    # TensorRT gives only the number.
    for number in _NUMBER.findall(message):
        if numbered := signature_numbered(int(number)):
            return numbered
    return worded


def reason_for(message: str, code: int | None, libcuda: str | None, module: str | None) -> Reason | None:
    """Return the reason for an error. `libcuda` is the path that was loaded, `module` the kernel module's version."""
    signature = signature_for(message, code)
    if signature is None:
        return None
    if signature.code == _NO_DEVICE:
        return Reason.GPU_MISSING if module else Reason.DRIVER_MISSING
    if signature.code == _TOO_OLD:
        if libcuda is None:
            return Reason.LIBCUDA_NOT_FOUND if module else Reason.DRIVER_MISSING
        is_stub = signature.name == "torch_found_no_driver"  # the stub reports version 0
        return Reason.LIBCUDA_WRONG if is_stub else Reason.DRIVER_BELOW_FLOOR
    if signature.code == _MISMATCH:
        return _reason_for_mismatch(libcuda, module)
    return signature.reasons[0] if signature.reasons and not signature.vague else None


def _reason_for_mismatch(libcuda: str | None, module: str | None) -> Reason:
    if not libcuda or "compat" not in libcuda:
        return Reason.DRIVER_MISMATCH
    compat, host = DriverVersion.maybe(libcuda.rpartition(".so.")[2]), DriverVersion.maybe(module)
    return Reason.COMPAT_OLDER_THAN_DRIVER if compat and host and compat < host else Reason.COMPAT_UNSUPPORTED_BRANCH


def library_version(value: int | list[int] | None) -> str | None:
    """cuDNN's or NCCL's: 8907 is 8.9.7, and 90100 is 9.1.0 (cudnn_version.h, nccl.h)."""
    if isinstance(value, int):
        major, rest = divmod(value, 1000 if value < 10_000 else 10_000)
        value = [major, *divmod(rest, 100)]
    return ".".join(map(str, value)) if value else None
