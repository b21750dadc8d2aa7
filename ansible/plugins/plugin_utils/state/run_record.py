"""The record of one `ansible-playbook`: who runs it, its limits, and where each node stands."""

from __future__ import annotations

import enum
import time

import msgspec

from ..failure_policy import RULES, SITE_STEPS, Step
from ..settings import Mode
from .node_record import Phase
from .owner import Origin, Owner

_GRACE_SECONDS = 60


class NodeOutcome(enum.Enum):
    UPGRADED = "upgraded"
    UP_TO_DATE = "up to date"
    WOULD_CHANGE = "would change"
    ROLLED_BACK = "rolled back"
    STRANDED = "stranded"
    REFUSED = "refused"
    SKIPPED = "skipped"
    DEFERRED = "deferred"
    NOT_STARTED = "not started"
    NO_GPU = "no GPU"
    ABANDONED = "abandoned"
    INTERRUPTED = "interrupted"


class Place(msgspec.Struct):
    """One node's place in the rollout."""

    target: str = ""
    unavailable: bool = False
    """Out of service, or not known to be in it, whatever this run is doing to it."""
    broken: bool = False
    resumed: bool = False
    """An earlier run left it unfinished."""
    untouched: bool = False
    """That run had only begun to drain it."""
    drains_ahead: bool = False
    chosen: bool = False
    """The operator wants it for a canary."""
    is_canary: bool = False
    batch: int = 0
    """0 until it has joined one. Until then it may only drain."""
    route: list[Step] = []
    """The steps that are left, the present one first."""
    outcome: NodeOutcome | None = None
    why: str = ""
    started_at: float | None = None
    joined_at: float = 0
    ended_at: float | None = None
    waiting_for: str = ""
    deadline: float | None = None
    announced: Phase | None = None
    """The last phase that was printed, and written into the node's record."""
    told_at: float = 0
    is_guarded: bool = False
    """It has silences that last only for as long as the run renews them."""

    @property
    def is_waiting(self) -> bool:
        return not self.outcome and self.started_at is None

    @property
    def is_active(self) -> bool:
        return not self.outcome and self.started_at is not None

    @property
    def phase(self) -> Phase | None:
        return RULES[self.route[0]].phase if self.route else None

    @property
    def has_returned(self) -> bool:
        """This run took it out of service, and needs no page for it any more."""
        return (
            self.outcome in (NodeOutcome.UPGRADED, NodeOutcome.ROLLED_BACK, NodeOutcome.DEFERRED, NodeOutcome.ABANDONED)
            and self.started_at is not None
        )

    def is_lost(self, now: float) -> bool:
        """Ansible drops a host that becomes unreachable in the site's tasks, and runs nothing more for it."""
        is_in_site_tasks = self.is_active and bool(self.route) and self.route[0] in SITE_STEPS
        return is_in_site_tasks and self.deadline is not None and now > self.deadline + _GRACE_SECONDS


class RunRecord(msgspec.Struct):
    mode: Mode
    is_dry: bool
    owner: Owner
    started: Origin
    report_file: str = ""
    rollout: float = 0
    """When the rollout began that this run begins or carries on."""
    places: dict[str, Place] = {}
    queue: list[str] = []
    limit: int = 1
    batch_size: int = 1
    window_end: float | None = None
    stopped: str | None = None
    stop_request: str | None = None
    """Unlike a failure, it lets a node that is in a batch finish its drain."""
    proven: set[str] = set()
    """The targets whose canary has passed."""
    batch: int = 0
    longest_change: float = 0
    ended_at: float | None = None

    def stop(self, why: str) -> None:
        self.stopped = self.stopped or why

    def end(self, name: str, outcome: NodeOutcome, why: str = "") -> None:
        place = self.places[name]
        place.outcome, place.why, place.route, place.ended_at = outcome, why, [], time.time()
        place.unavailable |= outcome in (NodeOutcome.SKIPPED, NodeOutcome.STRANDED)

    def named(self, *outcomes: NodeOutcome) -> list[str]:
        return [name for name, place in self.places.items() if place.outcome in outcomes]
