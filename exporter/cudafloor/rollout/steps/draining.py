"""Taking one node out of service by all of its drains."""

from __future__ import annotations

from cudafloor.inputs.text import first_few
from cudafloor.rollout import schedule
from cudafloor.rollout.errors import NodeBusy
from cudafloor.rollout.steps.claim import ClaimedNode
from cudafloor.rollout.stored.node_record import RecordUpdate

_LONGEST_PAUSE_SECONDS = 20
_KILL_SECONDS = 600  # Slurm's KillWait, and an epilog
_TURN_SECONDS = 300
_MOST_NAMED = 5


class Draining:
    """The waits of a drain: for the node's jobs, and for its turn."""

    def __init__(self, claimed: ClaimedNode, is_touched: bool) -> None:
        self._claimed, self._ledger, self._settings = claimed, claimed.ledger, claimed.settings
        self._service, self._is_touched = claimed.machine.service, is_touched
        self._jobs: list[str] = []

    def drain(self) -> bool:
        """Return whether it killed jobs. Nothing is stopped until every job has ended and the node has its turn."""
        settings, clock = self._settings, self._claimed.clock
        start = clock.monotonic()
        kill = self.await_jobs()
        left = settings.drain_timeout - (clock.monotonic() - start)
        if not self._claimed.place.has_turn:
            self._await_turn()
            if not self._is_idle(kill):
                raise NodeBusy(f"somebody resumed it, and it runs {self._jobs[0]}")
            if self._ledger.read().stop_request and not self._is_touched:  # the node has only now passed it on
                raise NodeBusy("the rollout stopped")
        self._claimed.wait_for("its workloads to stop")
        self._service.clear(kill, max(left, settings.stop_timeout))
        return kill

    def await_jobs(self) -> bool:
        """Return whether they outlasted the timeout, and may be killed."""
        kill = not self._wait_until_idle(self._settings.drain_timeout, kill=False)
        if kill and not (self._settings.kill_jobs and self._wait_until_idle(_KILL_SECONDS, kill=True)):
            raise NodeBusy(f"the drain timed out, waiting for {first_few(self._jobs, _MOST_NAMED)}")
        return kill

    def _wait_until_idle(self, seconds: float, kill: bool) -> bool:
        return self._claimed.ports.wait(lambda: self._is_idle(kill), seconds, _LONGEST_PAUSE_SECONDS)

    def _is_idle(self, kill: bool) -> bool:
        if self._jobs or not self._claimed.place.has_turn:
            self._give_way()
        was_idle, self._jobs = not self._jobs, self._service.close(kill)
        self._claimed.hear_stop()
        if self._jobs:
            self._claimed.wait_for(first_few(self._jobs, _MOST_NAMED), tell=was_idle)
        return not self._jobs

    def _await_turn(self) -> None:
        """This wait has no end of its own, so the node is told again and again that it is not overdue."""
        with self._ledger.update() as run:
            place = run.places[self._claimed.host]
            place.waiting_for, place.deadline = "another node to finish", None
        while not self._claimed.ports.wait(self._has_turn, _TURN_SECONDS):
            self._claimed.note(RecordUpdate(), due_in=_TURN_SECONDS + self._settings.drain_timeout)

    def _has_turn(self) -> bool:
        self._give_way()
        with self._ledger.update() as run:
            return not run.stopped and schedule.take_turn(run, self._claimed.host, self._claimed.clock.now())

    def _give_way(self) -> None:
        """A node that is untouched, and still waits, gives up when the rollout stops or the window closes."""
        if self._is_touched:
            return
        with self._ledger.update() as run:
            obstacle = schedule.obstacle(run, self._claimed.host, self._claimed.clock.now())
        if obstacle:
            raise NodeBusy(obstacle[1])
