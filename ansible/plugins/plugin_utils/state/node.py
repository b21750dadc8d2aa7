"""What a run has found out about one node. It lasts only as long as the run."""

from __future__ import annotations

from typing import Any

import msgspec

from ..package import NodePlan
from ..settings import Settings
from .node_record import NodeRecord, Work


class NodeSurvey(msgspec.Struct):
    """What the node says of itself."""

    names: list[str] = []
    loaded: str | None = None
    library: str | None = None
    boot_id: str | None = None
    kernel: str = ""
    platform: dict[str, Any] | None = None
    """None on a machine that has nothing of NVIDIA's."""
    drains: list[str] = []
    stored: dict[str, Any] = {}
    """Its record, exactly as it was."""
    hardware: dict[str, Any] = {}
    installed: list[str] = []
    is_held: bool = True
    installable: list[str] = []
    """The releases that it could install, where only a branch is asked for."""
    taken_out: str | None = None


class SiteFailure(msgspec.Struct):
    """How a file of the site's own tasks has just failed."""

    why: str
    timed_out: bool


class Node(msgspec.Struct):
    host: str
    settings: Settings
    survey: NodeSurvey = msgspec.field(default_factory=NodeSurvey)
    record: NodeRecord = msgspec.field(default_factory=NodeRecord)
    """As the run found it."""
    names: list[str] = []
    """What its alerts may call it."""
    labels: dict[str, str] = {}
    """Its labels in Prometheus."""
    target: str | None = None
    carries_on: bool = False
    """Its recorded work is taken up where it stands, by the plan of the run that began it."""
    only_returns: bool = False
    """Its upgrade is rolled back before it has changed anything, so only the drain is undone."""
    plan: NodePlan | None = None
    work: Work | None = None
    release: str = ""
    blockers: list[str] = []
    is_claimed: bool = False
    site_failure: SiteFailure | None = None
    called_off: str = ""
    may_kill: bool = False
    """Its drain timed out, and `kill_jobs` is set."""
    boot_id: str | None = None
    clock_offset: float | None = None
    """Prometheus's clock, less the controller's."""
    returned_at: float | None = None
    """On Prometheus's clock."""
    gpu_workloads: int | None = None
    idle_workloads: int = 0
    gpu_workloads_in_use: int | None = None
    remarks: list[str] = []
