"""One change of driver, as the node itself records it."""

from __future__ import annotations

import enum
from typing import Any

import msgspec


class Phase(enum.Enum):
    DRAIN = "drain"
    """Its packages are still untouched."""
    CHANGE = "change"
    SOAK = "soak"
    """Back in service, and not yet gated with workloads on it."""
    DONE = "done"


class Work(msgspec.Struct):
    before: dict[str, Any]
    after: dict[str, Any]
    """Two SavedSets."""
    baseline: dict[str, Any]
    """The node's part of the plan."""
    gpus: int
    planned_at: float
    phase: Phase = Phase.DRAIN
    is_reverting: bool = False
    why: str = ""
    """Why it is reverting."""
    traits: dict[str, Any] | None = None
    allocatable: dict[str, int] = {}
    """The GPU resources that Kubernetes had."""
    drains: list[str] = []
    agents: int = 0
    """GPU workloads that ran on the drained node, such as NVIDIA's DaemonSets. They prove nothing."""
    alerts: dict[str, dict[str, Any]] = {}
    """cudafloor's own that fired before the change, by fingerprint."""
    previous: Work | None = None
    """What to record again if this one is called off before it changes anything."""

    @property
    def is_untouched(self) -> bool:
        return self.phase is Phase.DRAIN

    @property
    def goal(self) -> dict[str, Any]:
        return self.before if self.is_reverting else self.after

    @property
    def version(self) -> str:
        return str(self.goal["version"])
