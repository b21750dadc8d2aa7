"""Children for the work that can hang: NVML, and other people's filesystems."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import subprocess
import sys
import time
from collections.abc import Sequence

_GRACE_SECONDS = 0.5
_PROCESS_MRELEASE = 448  # on x86-64 and arm64 alike


def start_module(module: str, *arguments: str, pass_fds: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """Run one of our modules. It imports from where we do, and never from the current directory."""
    search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path[1:] + sys.path[:1])
    command = [sys.executable, "-S", "-m", module, *arguments]  # `site` would only find that path again
    return start_program(command, {**os.environ, "PYTHONPATH": search_path}, pass_fds)


def start_program(
    command: Sequence[str], env: dict[str, str] | None = None, pass_fds: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=env,
        pass_fds=pass_fds,
    )


def output_of(child: subprocess.Popen[bytes], seconds: float, limit: int = 1 << 20) -> tuple[bytes, bool]:
    """What it printed within the deadline, and whether it had finished by then."""
    assert child.stdout
    deadline = time.monotonic() + seconds
    poller = select.poll()
    poller.register(child.stdout, select.POLLIN)
    output = b""
    while len(output) < limit and poller.poll(max(deadline - time.monotonic(), 0) * 1000):
        chunk = os.read(child.stdout.fileno(), min(limit - len(output), 1 << 16))
        if not chunk:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
            return output, True
        output += chunk
    return output, False


def stop(child: subprocess.Popen[bytes]) -> bool:
    """Ask, then kill. False if it is still there: stuck in the kernel."""
    # SIGKILL in the middle of an NVML call has frozen a GPU: NVIDIA/dcgm-exporter#84.
    for signal_it in (child.terminate, child.kill):
        if child.poll() is None:
            signal_it()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
    if child.stdout:
        child.stdout.close()
    return child.poll() is not None


def free_memory(killed: subprocess.Popen[bytes]) -> bool:
    """Of a child that is stuck in the kernel. False before Linux 5.15, and where a seccomp filter forbids it."""
    try:
        with open(os.pidfd_open(killed.pid), "rb", buffering=0) as pidfd:
            return bool(ctypes.CDLL(None).syscall(_PROCESS_MRELEASE, pidfd.fileno(), 0) == 0)
    except (OSError, AttributeError):
        return False
