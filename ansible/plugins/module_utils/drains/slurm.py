"""Draining a Slurm node, from the node itself. Our reason and a file mark a drain as ours."""

from __future__ import annotations

import re
import time
from pathlib import Path
from typing import NamedTuple

from .. import state_files
from ..programs import StepError, attempt, exists, last_words, run
from ..state_files import NODE_STATE
from .protocol import Drain

REASON = "cudafloor: driver change"
MARK = NODE_STATE / "slurm-drain"
# From 23.02.7 on, Slurm replaces a drain's reason with its own when the node registers with too few GPUs.
_SLURMS_OWN = re.compile(r"gres/gpu\b")
_OUR_FEATURE = re.compile(r"driver_[gl]e_[\d.]+|no_sm\d+")
_USUAL_DIRECTORIES = ("/opt/slurm/bin", "/usr/local/slurm/bin")
_SECONDS = 120


class NodeState(NamedTuple):
    flags: frozenset[str]
    reason: str

    @property
    def is_ours(self) -> bool:
        return "DRAIN" in self.flags and bool(
            self.reason.startswith(REASON) or (_SLURMS_OWN.match(self.reason) and MARK.exists())
        )

    @property
    def taken_out(self) -> str | None:
        """Why somebody else has taken it out of service."""
        is_out = self.flags & {"DRAIN", "DOWN", "FAIL"} and not self.is_ours
        return f"Slurm has it out of service: {self.reason or 'no reason given'}" if is_out else None


def _program(name: str) -> str:
    """A Slurm that is built from source is often outside root's PATH. Its commands are then beside slurmd."""
    if exists(name):
        return name
    daemons = re.findall(r"\bpath=(/\S+)", attempt("systemctl", "show", "--property=ExecStart", "slurmd").stdout)
    directories = (
        *(Path(daemon).resolve().parent.parent / "bin" for daemon in daemons),
        *map(Path, _USUAL_DIRECTORIES),
    )
    return next((str(directory / name) for directory in directories if (directory / name).exists()), name)


def state(node: str) -> NodeState:
    shown = run(_program("scontrol"), "show", "node", node, seconds=_SECONDS)
    flags, reason = re.search(r"\bState=(\S+)", shown), re.search(r"(?m)^\s*Reason=(.*?)( \[[^][]*\])?$", shown)
    if not flags:
        raise StepError(f"Slurm has no node {node}; set cudafloor_slurm_node")
    return NodeState(frozenset(re.findall(r"[A-Z_]+", flags[1])), reason[1] if reason else "")


def update_features(node: str, cudafloor: str) -> bool:
    """Replace those of the node's features that come from `health --features`, and return whether any has changed.

    If the new ones cannot be had, the old ones still go: they would bring it jobs that its driver cannot run.
    """
    shown = run(_program("scontrol"), "show", "node", node, seconds=_SECONDS)
    lists = {kind: names.split(",") for kind, names in re.findall(r"\b(Available|Active)Features=(\S+)", shown)}
    old = [name for name in lists.get("Available", ()) if _OUR_FEATURE.fullmatch(name)]
    if not old:
        return False
    health = attempt(cudafloor, "health", "--features", seconds=_SECONDS)
    new = [] if health.returncode else _OUR_FEATURE.findall(health.stdout)
    if set(new) != set(old):
        kept = {kind: [name for name in names if name not in (*old, "(null)")] for kind, names in lists.items()}
        settings = (f"{kind}Features={','.join([*names, *new])}" for kind, names in kept.items())
        run(_program("scontrol"), "update", f"NodeName={node}", *settings, seconds=_SECONDS)
    if health.returncode:
        raise StepError(f"they are removed, since `cudafloor health --features` failed: {last_words(health)}")
    return set(new) != set(old)


class SlurmDrain(Drain):
    def __init__(self, node: str) -> None:
        self._node = node

    def taken_out(self) -> str | None:
        return state(self._node).taken_out

    def blockers(self) -> list[str]:
        return [f"Slurm job {job}" for job in self._jobs()]

    def close(self, kill: bool) -> list[str]:
        """It drains the node each time, since a health check may have resumed it."""
        now = state(self._node)
        if "DRAIN" not in now.flags:
            if now.taken_out:  # it could return by itself, and a drain would overwrite that reason
                return [f"its return ({now.taken_out})"]
            self._update("State=DRAIN", f"Reason={REASON}")
        if now.taken_out:
            MARK.unlink(missing_ok=True)  # somebody has put their own reason in the place of ours
        else:
            state_files.write(MARK, self._node)
        jobs = self._jobs()
        if jobs and kill:
            # It fails on a job that has just ended. One that it cannot end is still listed the next time.
            attempt(_program("scancel"), *jobs, seconds=_SECONDS)
        busy = [] if jobs else sorted(state(self._node).flags & {"ALLOCATED", "MIXED", "COMPLETING"})
        return [f"Slurm job {job}" for job in jobs] + [f"Slurm's state {flag}" for flag in busy]

    def reopen(self, rebooted: bool, is_last_try: bool) -> list[str]:
        if rebooted:
            # It may have registered, or given up, before the GPUs were up. Some sites run it without this unit.
            run("systemctl", "restart", "slurmd", not_found=5)
        if state(self._node).is_ours:
            self._await_registration()
            self._update("State=RESUME")
        MARK.unlink(missing_ok=True)
        return []

    def _await_registration(self) -> None:
        """Slurm refuses to resume a node until it has registered with all that it should have."""
        deadline = time.monotonic() + _SECONDS
        while "INVALID_REG" in state(self._node).flags:
            if time.monotonic() > deadline:
                raise StepError(f"Slurm does not take it back: {state(self._node).reason}")
            time.sleep(1)

    def _jobs(self) -> list[str]:
        return run(
            _program("squeue"), "--all", "--noheader", f"--nodelist={self._node}", "--format=%A", seconds=_SECONDS
        ).split()

    def _update(self, *settings: str) -> None:
        run(_program("scontrol"), "update", f"NodeName={self._node}", *settings, seconds=_SECONDS)
