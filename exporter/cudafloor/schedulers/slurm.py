"""Slurm's own commands: a node's drain, and the features of a cluster. Our reason is what marks a drain as ours."""

from __future__ import annotations

import os
import re
import shutil
import socket
import subprocess
import time
from typing import NamedTuple

from cudafloor.decisions.readiness import Readiness
from cudafloor.inputs.text import printable
from cudafloor.knowledge.reasons import Reason
from cudafloor.verdict.status import Status

# The playbooks treat a reason that begins "cudafloor: driver change" as their own.
REASON = "cudafloor health:"
_OUT_OF_SERVICE = frozenset(["DRAIN", "DOWN", "FAIL", "FUTURE"])
_ON_ITS_WAY = frozenset(["REBOOT_ISSUED", "POWERING_UP", "POWERING_DOWN", "POWERED_DOWN"])
# Such a node may still get jobs, so it can need a drain. A resume would cancel what it waits for.
_WAITING = frozenset(["REBOOT_REQUESTED", "POWER_DOWN"])
_GPU_COUNT = re.compile(r" \(GPUs: (\d+)\)")
_USUAL_PATH = "/usr/local/bin:/usr/bin:/bin"  # slurmd gives its health check no PATH


class SlurmError(Exception):
    """One of Slurm's commands is missing, failed or gave no answer."""


class SlurmNodeState(NamedTuple):
    flags: frozenset[str]
    reason: str

    @property
    def is_held_by_nhc(self) -> bool:
        """NHC resumes such a node as soon as all its checks pass."""
        return bool(self.flags & _OUT_OF_SERVICE) and self.reason.startswith("NHC:")


class SlurmStep(NamedTuple):
    """What to do about a node."""

    words: str
    update: tuple[str, ...] = ()
    """Arguments of `scontrol update`."""


def next_step(readiness: Readiness, state: SlurmNodeState) -> SlurmStep:
    """For a node that is known to be healthy or known to fail."""
    is_ours = "DRAIN" in state.flags and state.reason.startswith(REASON)
    if not is_ours and state.flags & _OUT_OF_SERVICE:
        return SlurmStep(f"left alone: it is out of service for another reason ({state.reason or 'none given'})")
    if state.flags & _ON_ITS_WAY:
        return SlurmStep("left alone: Slurm is rebooting it, or powering it up or down")
    recorded = _GPU_COUNT.search(state.reason) if is_ours else None
    most_gpus = max(readiness.gpu_count, int(recorded[1]) if recorded else 0)
    if readiness.status is not Status.FAILS:
        return _resume(readiness, state, most_gpus) if is_ours else SlurmStep("in service")
    # The count is kept in the reason, since a GPU that has failed is often gone without trace after a reboot.
    reason = printable(f"{REASON} {readiness.summary}", 300) + f" (GPUs: {most_gpus})"
    if is_ours and state.reason == reason:
        return SlurmStep("still drained")
    return SlurmStep("drained", ("State=DRAIN", f"Reason={reason}"))


def _resume(readiness: Readiness, state: SlurmNodeState, most_gpus: int) -> SlurmStep:
    if state.flags & _WAITING:
        return SlurmStep("still drained: it is waiting to reboot or power down")
    if readiness.gpu_count < most_gpus:
        return SlurmStep(
            f"still drained: it had {most_gpus} GPUs; if that has changed on purpose, resume it with scontrol"
        )
    if str(Reason.GPU_NEEDS_RECOVERY) in readiness.reasons:
        return SlurmStep("still drained: a GPU needs recovery")
    # Not UNDRAIN: a reboot is the usual repair, and Slurm then marks the node down under our reason.
    return SlurmStep("resumed", ("State=RESUME",))


def drain_or_resume(node: str, readiness: Readiness, deadline: float) -> str:
    """Return what was done. The deadline is on the monotonic clock. Raises SlurmError."""
    step = next_step(readiness, node_state(node, deadline))
    if step.update:
        _run(deadline, "scontrol", "update", f"NodeName={node}", *step.update)
    return step.words


def node_state(node: str, deadline: float) -> SlurmNodeState:
    """Raises SlurmError."""
    shown = _run(deadline, "scontrol", "show", "node", node)
    flags = re.search(r"(?m)^\s*State=(\S+)", shown)
    reason = re.search(r"(?m)^\s*Reason=(.*?)( \[[^][]*\])?$", shown)
    if not flags:
        raise SlurmError(f"scontrol shows no state for {node}")
    return SlurmNodeState(frozenset(re.findall(r"[A-Z_]+", flags[1])), reason[1] if reason else "")


def own_node_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or socket.gethostname().partition(".")[0]


def cluster_features(deadline: float) -> set[str]:
    """Those that any node has. Raises SlurmError."""
    return set(re.findall(r"[^,\s]+", _run(deadline, "sinfo", "--all", "--noheader", "--format=%f")))


def _run(deadline: float, name: str, *arguments: str) -> str:
    program = shutil.which(name, path=os.environ.get("PATH") or _USUAL_PATH)
    if not program:
        raise SlurmError(f"{name} is not on PATH")
    try:
        result = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=deadline - time.monotonic(),
        )
    except subprocess.TimeoutExpired as error:
        raise SlurmError(f"{name} gave no answer in time") from error
    except OSError as error:
        raise SlurmError(f"{program}: {error.strerror}") from error
    if result.returncode:
        complaint = (result.stderr.strip() or result.stdout.strip()).rpartition("\n")[2]
        raise SlurmError(f"{name} failed: {printable(complaint, 300)}")
    return result.stdout
