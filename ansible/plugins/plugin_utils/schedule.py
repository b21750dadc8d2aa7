"""Whose turn it is: a canary, then batches, within the limit on unavailable nodes and the window.

Ansible's `serial` and `max_fail_percentage` cannot do this. They run on after a rescued or unreachable host, and
fix the order before any drain has begun.
"""

from __future__ import annotations

import enum

import msgspec


class Outcome(enum.Enum):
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


class Stage(enum.Enum):
    WAITING = "waiting"
    DRAINING_AHEAD = "draining ahead"
    WORKING = "working"
    ENDED = "ended"


class Place(msgspec.Struct):
    """One node's place in the rollout."""

    stage: Stage = Stage.WAITING
    outcome: Outcome | None = None
    why: str = ""
    unavailable: bool = False
    """Out of service, or not known to be in it, whatever this run is doing to it."""
    broken: bool = False
    resumed: bool = False
    """An earlier run left it unfinished."""
    untouched: bool = False
    """That run had only begun to drain it."""
    drains_ahead: bool = False
    chosen: bool = False
    """The operator wants it for the canary."""
    is_canary: bool = False
    batch: int = 0
    joined_at: float = 0
    due: float | None = None
    """When it counts as lost. Ansible drops an unreachable host without running any task for it."""

    @property
    def is_active(self) -> bool:
        return self.stage in (Stage.DRAINING_AHEAD, Stage.WORKING)


class Schedule(msgspec.Struct):
    places: dict[str, Place] = {}
    queue: list[str] = []
    limit: int = 1
    batch_size: int = 1
    window_end: float | None = None
    stopped: str | None = None
    canary_passed: bool = False
    batch: int = 0
    longest_change: float = 0

    def stop(self, why: str) -> None:
        self.stopped = self.stopped or why

    def end(self, name: str, outcome: Outcome, why: str = "") -> None:
        place = self.places[name]
        place.stage, place.outcome, place.why, place.due = Stage.ENDED, outcome, why, None
        place.unavailable |= outcome in (Outcome.SKIPPED, Outcome.STRANDED)

    def line_up(self) -> None:
        """Unfinished nodes, the canary, broken nodes, and the rest. Each repair makes room under the limit."""
        waiting = [name for name, place in self.places.items() if place.stage is Stage.WAITING]
        waiting.sort(key=lambda name: not self.places[name].chosen)
        healthy = [name for name in waiting if not self.places[name].unavailable]
        canary = [name for name in waiting if self.places[name].chosen][:1] or healthy[:1]
        first = [name for name in waiting if self.places[name].resumed]
        first += canary if self._unavailable() < self.limit else []
        first += [name for name in waiting if self.places[name].broken]
        self.queue = list(dict.fromkeys(first + waiting))

    def _unavailable(self) -> int:
        return sum(place.unavailable or place.is_active for place in self.places.values())

    def obstacle(self, now: float) -> tuple[Outcome, str] | None:
        """Why no further node may be changed."""
        for name, place in self.places.items():
            if place.due and now > place.due:
                self.stop(f"nothing has been heard of {name}")
        if self.stopped:
            return Outcome.NOT_STARTED, "the rollout stopped"
        if self.window_end and now + self.longest_change > self.window_end:
            return Outcome.DEFERRED, "too little of the maintenance window is left"
        return None

    def admit(self, name: str, now: float) -> bool:
        """False while the node must wait. Otherwise it may drain, or has ended."""
        place, obstacle = self.places[name], self.obstacle(now)
        if place.resumed and place.untouched and not self.stopped:
            place.stage = Stage.DRAINING_AHEAD  # it is out already, and waits for a batch like any other
        elif place.resumed and not self.stopped:
            self._join(place, now, is_new_batch=False)
        elif obstacle:
            self.end(name, obstacle[0], obstacle[1] + place.resumed * ", and an earlier run left it unfinished")
        elif any(self.places[earlier].stage is Stage.WAITING for earlier in self.queue[: self.queue.index(name)]):
            return False
        elif not place.unavailable and self._unavailable() >= self.limit:
            if any(other.is_active for other in self.places.values()):
                return False
            count = self._unavailable()
            self.end(name, Outcome.NOT_STARTED, f"unavailable nodes: {count}, and the limit is {self.limit}")
        elif place.drains_ahead:
            place.stage = Stage.DRAINING_AHEAD
        else:
            return self.join_batch(name, now)
        return True

    def join_batch(self, name: str, now: float) -> bool:
        """A batch takes nodes until it is full or one of them has finished. The next begins when all have."""
        place, places = self.places[name], self.places.values()
        if not (self.canary_passed or place.chosen) and any(each.chosen and each.is_active for each in places):
            return False
        members = [each for each in places if each.batch == self.batch and each.joined_at]
        working = [each for each in members if each.stage is Stage.WORKING]
        has_finished = any(each.outcome in (Outcome.UPGRADED, Outcome.ROLLED_BACK) for each in members)
        if working and (has_finished or len(working) >= (self.batch_size if self.canary_passed else 1)):
            return False
        self._join(place, now, is_new_batch=not working)
        return True

    def _join(self, place: Place, now: float, is_new_batch: bool) -> None:
        self.batch += is_new_batch
        place.stage, place.batch, place.joined_at = Stage.WORKING, self.batch, now
        place.is_canary = not self.canary_passed

    def has_more_after(self, name: str) -> bool:
        return any(place.stage is not Stage.ENDED for other, place in self.places.items() if other != name)
