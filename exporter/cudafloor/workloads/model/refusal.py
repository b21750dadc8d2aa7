"""What a runtime says when it does not start a container. The text is only ever searched, and never kept."""

from __future__ import annotations

import re
from collections.abc import Collection

from cudafloor.facts.path_to_gpu import Refusal, RefusalCause

_MAX_LINE_BYTES = 8192
# The same log has the errors of later calls, such as `exec` and `kill`.
_OF_A_START = re.compile(
    r"create failed|starting container process|error (running|executing) (\w+ )?hook|error mounting"
    r"|could not apply required modification"
)
_OF_THE_COMMAND = re.compile(r"exec failed|exec: (?!\W*nvidia-container-runtime)")
_TOOLKIT = r"nvidia-(container-(cli|runtime|toolkit)|ctk|cdi-hook)"
_DRIVER_FILE = re.compile(
    r"/(lib(?:cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[a-z0-9-]{1,30}|\w{1,20}_nvidia)\.so[.\d]{0,20}"
    r"|(?<=bin/)nvidia-(?:smi|debugdump|persistenced|cuda-mps-[a-z]{1,10}|imex[a-z-]{0,10})"
    r"|nvidia-(?:persistenced|fabricmanager)/socket|(?<=firmware/)nvidia/[\d.]{1,20}/\w{1,30}\.bin"
    r"|(?:\d\d_)?nvidia(?:_(?:icd|layers|drv|gbm|wayland))(?:\.\w{1,8})?\.(?:json|so)|\d\d_nvidia\.json)"
)
_DEVICE = re.compile(r"/(nvidia(?:\d{1,3}|ctl|-uvm(?:-tools)?|-modeset))(?![\w/.-])")
_CAUSES = (
    (RefusalCause.REQUIREMENT, re.compile(r"unsatisfied condition")),
    (RefusalCause.NVML, re.compile(r"failed to initialize NVML|nvml error|nvidia-container-cli: initialization error")),
    (
        RefusalCause.UNKNOWN_DEVICE,
        re.compile(r"unresolvable CDI devices.*nvidia\.com/|failed to get device handle|nvidia-container-cli: device"),
    ),
    (
        RefusalCause.NO_TOOLKIT,
        re.compile(
            r"could not select device driver \W*(nvidia\W*)? with capabilities: \[\[.*gpu"
            rf"|(fork/exec \S*|exec: \W*){_TOOLKIT}"
        ),
    ),
)
_FROM_THE_TOOLKIT = re.compile(rf"{_TOOLKIT}(-hook)?[:`]|Auto-detected mode as|could not apply required modification")
_OF_INJECTION = re.compile(
    rf"{_TOOLKIT}\S* did not terminate|\bCDI\b(?!.*unresolvable)(?! devices)|device driver \W*cdi"
    r"|mount.*/(libcuda|libnvidia|nvidia-persistenced/|\d\d-nvidia\.conf)"
)
_HOOK_NUMBER = re.compile(r"hook #(\d+)")


def failed_start_in(log: bytes) -> str | None:
    """The line of an OCI runtime's JSON log that says why the container was not created."""
    errors = (line.decode(errors="replace") for line in log.splitlines() if b'"level":"error"' in line)
    of_the_start = (line for line in errors if "exec failed" not in line)
    return next((line for line in of_the_start if _OF_A_START.search(line) or refusal_in(line)), None)


def refusal_in(complaint: str, nvidia_hooks: Collection[int] = (), has_asked: bool = False) -> Refusal | None:
    """None where it names nothing of NVIDIA's. runc names a hook only by its number, so NVIDIA's are given.

    `has_asked` says that the container asked for a GPU, which makes a vaguer complaint count.
    """
    complaint = complaint[:_MAX_LINE_BYTES]
    if _OF_THE_COMMAND.search(complaint):  # the container's own command, which may well be nvidia-smi
        return None
    if cause := next((cause for cause, pattern in _CAUSES if pattern.search(complaint)), None):
        return Refusal(cause)
    if "no such file" in complaint.lower():
        if file := _DRIVER_FILE.search(complaint):
            return Refusal(RefusalCause.MISSING_FILE, file[1])
        if device := _DEVICE.search(complaint):
            return Refusal(RefusalCause.MISSING_DEVICE, f"/dev/{device[1]}")
    hook = _HOOK_NUMBER.search(complaint)
    if _FROM_THE_TOOLKIT.search(complaint) or (hook and int(hook[1]) in nvidia_hooks):
        return Refusal(RefusalCause.TOOLKIT)
    if has_asked and _OF_INJECTION.search(complaint):
        return Refusal(RefusalCause.TOOLKIT)
    return None
