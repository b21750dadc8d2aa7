"""Draining a Slurm node, from the node itself. Our reason is what marks a drain as ours."""

from __future__ import annotations

import re
from typing import NamedTuple

from .programs import StepError, attempt, run

REASON = "cudafloor: driver change"
_SECONDS = 120


class NodeState(NamedTuple):
    flags: frozenset[str]
    reason: str

    @property
    def is_ours(self) -> bool:
        return "DRAIN" in self.flags and self.reason.startswith(REASON)

    @property
    def taken_out(self) -> str | None:
        """Why somebody else has taken it out of service."""
        is_out = self.flags & {"DRAIN", "DOWN", "FAIL"} and not self.is_ours
        return f"Slurm has it out of service: {self.reason or 'no reason given'}" if is_out else None


def state(node: str) -> NodeState:
    shown = run("scontrol", "show", "node", node, seconds=_SECONDS)
    flags, reason = re.search(r"\bState=(\S+)", shown), re.search(r"(?m)^\s*Reason=(.*?)( \[[^][]*\])?$", shown)
    if not flags:
        raise StepError(f"Slurm has no node {node}; set cudafloor_slurm_node")
    return NodeState(frozenset(re.findall(r"[A-Z_]+", flags[1])), reason[1] if reason else "")


def drain(node: str, kill: bool) -> list[str]:
    """What is still on it. Call it again until that is nothing; a health check may have resumed the node."""
    now = state(node)
    if "DRAIN" not in now.flags:
        if now.taken_out:  # it could return by itself, and a drain would overwrite that reason
            return [f"its return ({now.taken_out})"]
        run("scontrol", "update", f"NodeName={node}", "State=DRAIN", f"Reason={REASON}", seconds=_SECONDS)
    jobs = run("squeue", "--all", "--noheader", f"--nodelist={node}", "--format=%A", seconds=_SECONDS).split()
    if jobs and kill:
        attempt("scancel", *jobs, seconds=_SECONDS)
    busy = [] if jobs else sorted(state(node).flags & {"ALLOCATED", "MIXED", "COMPLETING"})
    return [f"Slurm job {job}" for job in jobs] + [f"Slurm's state {flag}" for flag in busy]


def resume(node: str, rebooted: bool) -> None:
    if rebooted:
        attempt("systemctl", "restart", "slurmd")  # it may have registered, or given up, before the GPUs were up
    if state(node).is_ours:
        run("scontrol", "update", f"NodeName={node}", "State=RESUME", seconds=_SECONDS)
