"""What a container's start and a group of processes have in common while discovery follows them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from cudafloor.system.clock import Clock
from cudafloor.system.paths import Paths
from cudafloor.workloads.lifecycle.claims import Claims
from cudafloor.workloads.linux.cgroups import Cgroups
from cudafloor.workloads.linux.directory_poller import DirectoryPoller
from cudafloor.workloads.model.reading import Reply, Request
from cudafloor.workloads.model.sighting import Sighting


class Follower(Protocol):
    """Follows one workload from its start to its end. All of its work is done in `step`."""

    pidfd: int | None
    """Readable once the process that represents the workload has died."""

    @property
    def is_finished(self) -> bool: ...

    @property
    def is_abandoned(self) -> bool:
        """It finished because a step raised, so the next rescan should find its workload again."""

    def has_caught_up(self, time: float) -> bool:
        """Whether all of its workload that was known by that time has been read, or is not ready to be."""

    def step(self) -> float | None:
        """Does whatever is due, and never waits. Returns its next deadline, or None to wait until it is woken."""

    def abandon(self) -> None: ...

    def close(self) -> None: ...


class FollowContext(NamedTuple):
    """What a follower needs from the event loop."""

    paths: Paths
    cgroups: Cgroups
    rescan: float
    read: Callable[[str, Request, Callable[[Reply], None]], None]
    """Hands its owner's request to a reader. The reply comes back on the discovery thread."""
    report: Callable[[Sighting], None]
    wake: Callable[[Follower, float], None]
    """Asks for a step of that follower no later than that time."""
    claims: Claims
    clock: Clock
    directories: DirectoryPoller
    read_logs: bool

    @property
    def procfs(self) -> str:
        return self.paths.procfs
