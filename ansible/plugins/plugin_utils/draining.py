"""Taking one node out of service by each of its drains, and putting it back."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..module_utils.programs import StepError
from .kubernetes import KubernetesNode
from .ledger import Ledger, Notes
from .remedy import Fault, Remedy
from .schedule import Stage

_LONGEST_PAUSE_SECONDS = 20
_KILL_SECONDS = 600  # Slurm's KillWait, and an epilog


class Draining:
    def __init__(self, on_node: Callable[..., Any], ledger: Ledger, notes: Notes) -> None:
        self._on_node, self._ledger, self._notes, self._settings = on_node, ledger, notes, notes.settings
        self._drains = notes.survey.drains
        self._waiting_for: list[str] = []
        self._kubernetes = None
        if "kubernetes" in self._drains:
            self._kubernetes = KubernetesNode(self._settings.kubectl, self._settings.kubernetes_node)

    def allocatable(self) -> dict[str, int]:
        return self._kubernetes.allocatable() if self._kubernetes else {}

    def drain(self) -> bool:
        """Nothing is stopped until every job has ended and the node has its place in a batch. True if it killed."""
        settings, start = self._settings, time.monotonic()
        kill = self.await_jobs()
        left = settings.drain_timeout - (time.monotonic() - start)
        if self._ledger.peek().places[self._notes.host].stage is Stage.DRAINING_AHEAD:
            self._ledger.wait(self._has_joined_batch)
            if not self._is_idle(kill):
                raise Fault(f"somebody resumed it, and it runs {self._waiting_for[0]}", Remedy.DEFER)
        if self._kubernetes:
            flags = [*settings.kubernetes_drain_args, *["--force"] * kill]
            self._kubernetes.evict(max(left, settings.stop_timeout), flags)
        if {"docker", "podman"} & set(self._drains):
            given = {"drains": self._drains, "keep": settings.keep_containers, "seconds": settings.stop_timeout}
            self._on_node("stop_containers", **given, kill=kill)
        return kill

    def await_jobs(self) -> bool:
        """True if they outlasted the timeout, and may be killed."""
        kill = not self._wait_until_idle(self._settings.drain_timeout, kill=False)
        if kill and not (self._settings.kill_jobs and self._wait_until_idle(_KILL_SECONDS, kill=True)):
            raise Fault(f"the drain timed out, waiting for {', '.join(self._waiting_for[:5])}", Remedy.DEFER)
        return kill

    def _wait_until_idle(self, seconds: float, kill: bool) -> bool:
        return self._ledger.wait(lambda: self._is_idle(kill), seconds, _LONGEST_PAUSE_SECONDS)

    def _is_idle(self, kill: bool) -> bool:
        self._give_way()
        if self._kubernetes:
            self._kubernetes.cordon()  # each time, since somebody else's cordon may have been lifted
        given = {
            "drains": self._drains,
            "slurm_node": self._settings.slurm_node,
            "keep": self._settings.keep_containers,
        }
        self._waiting_for = self._on_node("drain", **given, kill=kill)["waiting_for"]
        self._waiting_for += self._kubernetes.jobs() if self._kubernetes and not kill else []
        return not self._waiting_for

    def _has_joined_batch(self) -> bool:
        self._give_way()
        with self._ledger.schedule() as schedule:
            return not schedule.stopped and schedule.join_batch(self._notes.host, time.time())

    def _give_way(self) -> None:
        """A node that is untouched, and still waits, gives up when the rollout stops or the window closes."""
        work = self._notes.work
        with self._ledger.schedule() as schedule:
            place = schedule.places[self._notes.host]
            is_waiting = self._waiting_for or place.stage is Stage.DRAINING_AHEAD
            obstacle = schedule.obstacle(time.time()) if is_waiting and work and work.is_untouched else None
        if obstacle:
            raise Fault(obstacle[1], Remedy.DEFER)

    def await_kubernetes(self, allocatable: dict[str, int]) -> None:
        node, boot_id = self._kubernetes, self._notes.boot_id
        if not node:
            return
        try:
            self._ledger.wait(lambda: not node.shortfall(boot_id, allocatable), self._settings.gate_timeout, 5)
            shortfall = node.shortfall(boot_id, allocatable)
        except StepError as error:
            raise Fault(str(error), Remedy.STRAND) from error
        if shortfall:
            raise Fault(shortfall, Remedy.ROLL_BACK)

    def taken_out(self) -> str | None:
        """Why it is out of service after its return, if it is: a health check may dislike the new driver."""
        if not {"kubernetes", "slurm"} & set(self._drains):
            return None
        try:
            found = self._on_node("standing", drains=self._drains, slurm_node=self._settings.slurm_node)
            return (self._kubernetes.check(found["boot_id"]) if self._kubernetes else None) or found["taken_out"]
        except StepError as error:
            return str(error)

    def undo(self) -> None:
        notes = self._notes
        is_last_try = not notes.work or notes.work.is_untouched or notes.work.is_reverting
        given = {"drains": self._drains, "slurm_node": self._settings.slurm_node, "is_last_try": is_last_try}
        problems = self._on_node("undrain", **given, rebooted=notes.boot_id is not None)["problems"]
        if problems and not is_last_try:
            raise Fault("; ".join(problems), Remedy.ROLL_BACK)
        notes.remarks += problems
        if self._kubernetes:
            self._kubernetes.uncordon()
