"""The discovery loop: events first, and a slow rescan behind them."""

from __future__ import annotations

import functools
import logging
import os
import queue
import select
from collections.abc import Callable

from cudafloor.system.clock import Clock
from cudafloor.system.health import HealthRecord
from cudafloor.system.paths import Paths
from cudafloor.system.processes import why_blind
from cudafloor.workloads.lifecycle.claims import Claims
from cudafloor.workloads.lifecycle.container_start import ContainerStart
from cudafloor.workloads.lifecycle.follower import FollowContext, Follower
from cudafloor.workloads.lifecycle.schedule import Schedule
from cudafloor.workloads.linux.cgroups import Cgroups
from cudafloor.workloads.linux.directory_poller import DirectoryPoller
from cudafloor.workloads.linux.inotify import Watches
from cudafloor.workloads.linux.pid_scanner import TICK_SECONDS, PidScanner
from cudafloor.workloads.model.reading import Reply, Request, WorkloadReader
from cudafloor.workloads.model.settings import DiscoverySettings
from cudafloor.workloads.model.sighting import Sighting
from cudafloor.workloads.model.start_record import StartRecord
from cudafloor.workloads.process_router import ProcessRouter
from cudafloor.workloads.runtimes.known import known_runtimes
from cudafloor.workloads.runtimes.protocol import RuntimeContext

_log = logging.getLogger(__name__)
_HEARTBEAT_SECONDS = 5.0
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_BETWEEN_RESCANS = 1.0


class Discovery:
    """The event loop that finds workloads. It belongs to the one thread that calls `turn`."""

    def __init__(
        self,
        paths: Paths,
        settings: DiscoverySettings,
        reader: WorkloadReader,
        report: Callable[[Sighting], None],
        clock: Clock,
    ) -> None:
        self._paths = paths
        self._clock = clock
        self._settings = settings
        self._reader = reader
        self._poller = select.epoll()
        self._watches = Watches(self._poller)
        self._schedule = Schedule(
            clock, self._poller, functools.partial(self._note_failure, "a workload could not be tracked")
        )
        self._cgroups = Cgroups(paths, self._watches, self._cgroup_appeared)
        claims = Claims(self._namespace_was_claimed)
        self._context = FollowContext(
            paths=paths,
            cgroups=self._cgroups,
            rescan=settings.rescan,
            read=self._read,
            report=report,
            wake=self._schedule.wake,
            claims=claims,
            clock=clock,
            directories=DirectoryPoller(self._deliver),
            read_logs=settings.read_logs,
        )
        self._runtimes = known_runtimes(RuntimeContext(paths, settings, self._watches, self._follow_container))
        self._router = ProcessRouter(
            paths, self._runtimes, self._context, self._schedule.follow, self._start_was_missed
        )
        self._scanner = PidScanner(paths.procfs, settings.rescan, self._visit, clock)
        self._awaited: set[Follower] | None = None
        self._seen_all_at = 0.0
        self._replies: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._wakeup = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._poller.register(self._wakeup, select.EPOLLIN)
        self._rescan_at = 0.0
        self._look_at: float | None = None
        self._looked_at = 0.0
        self._blind: str | None = None
        self._trouble: str | None = None
        self._rescan_seconds = 0.0

    def turn(self, record: HealthRecord) -> None:
        """Waits for the next event or deadline, and handles all that is due."""
        for descriptor, _ in self._wait():
            self._handle(descriptor)
        now = self._clock.now()
        if now >= self._rescan_at:
            self._rescan()
        elif self._look_at and now >= self._look_at:
            self._look()
        self._schedule.step_due()  # first, so that a container has claimed its processes before they are placed
        if not self._blind and self._clock.now() >= min(self._scanner.due, self._scanner.next_tick):
            self._router.begin_turn()
            self._scanner.step()
            self._schedule.step_due()
        self._update(record)

    def _wait(self) -> list[tuple[int, int]]:
        """For an event, a deadline or a new process."""
        now = self._clock.now()
        due = min(now + _HEARTBEAT_SECONDS, self._rescan_at, self._look_at or self._rescan_at, self._schedule.due)
        if self._blind:
            return self._poller.poll(max(due - now, 0))
        due, tick_at = min(due, self._scanner.due), self._scanner.next_tick
        while True:
            events = self._poller.poll(max(min(due, tick_at) - now, 0))
            now = self._clock.now()
            if events or now >= due or self._scanner.has_news():
                return events
            tick_at = now + TICK_SECONDS

    def _update(self, record: HealthRecord) -> None:
        if self._awaited is None and self._scanner.has_seen_all:
            self._awaited, self._seen_all_at = self._schedule.followers, self._clock.now()
        if self._awaited:
            self._awaited = {each for each in self._awaited if not each.has_caught_up(self._seen_all_at)}
        if self._blind:
            record.failed(self._blind)
        elif self._awaited is None or self._awaited:
            return  # `check` prints its card at the first answer, good or bad
        elif problem := self._trouble or self._router.trouble or self._watches.trouble or self._reader.trouble():
            record.failed(problem)
        else:
            record.succeeded(self._rescan_seconds)

    def _handle(self, descriptor: int) -> None:
        if descriptor == self._wakeup:
            os.eventfd_read(self._wakeup)
            while not self._replies.empty():
                self._replies.get()()
        elif self._watches.owns(descriptor):
            if not self._watches.dispatch():
                self._rescan_at = 0.0
        else:
            self._schedule.process_died(descriptor)

    def _rescan(self) -> None:
        began = self._clock.now()
        self._rescan_at, self._look_at = began + self._settings.rescan, None
        self._trouble = None
        self._watches.renew()
        self._blind = why_blind(self._paths.procfs)
        if not self._blind:
            self._cgroups.rescan()
            for runtime in self._runtimes:
                runtime.rescan()
            self._look()
            self._router.rescan()
            self._scanner.list_all()
            self._context.directories.poll()
        self._rescan_seconds = self._clock.now() - began

    def _look(self) -> None:
        self._look_at, self._looked_at = None, self._clock.now()
        for runtime in self._runtimes:
            runtime.look()

    def _cgroup_appeared(self, path: str) -> None:
        """If it is not a container that we know, its runtime or its monitor may be new to us."""
        if not any(runtime.explains(path) for runtime in self._runtimes):
            self._look_at = self._look_at or max(self._clock.now(), self._looked_at + _SECONDS_BETWEEN_LOOKS)
            self._scanner.hurry()

    def _namespace_was_claimed(self, namespace: str) -> None:
        self._router.release(namespace)

    def _start_was_missed(self) -> None:
        """Without its watches, a runtime finds a new container only by a rescan."""
        if self._watches.trouble:
            self._rescan_at = min(self._rescan_at, self._looked_at + _SECONDS_BETWEEN_RESCANS)

    def _follow_container(self, record: StartRecord) -> ContainerStart:
        start = ContainerStart(record, self._context)
        self._schedule.follow(start)
        return start

    def _visit(self, pid: int, age: float) -> bool:
        try:
            return self._router.visit(pid, age)
        except Exception as error:
            self._note_failure("a process could not be assigned to a workload", error)
            return False  # the next rescan finds it again

    def _note_failure(self, what: str, error: Exception) -> None:
        _log.debug(what, exc_info=error)
        self._trouble = f"{what}: {type(error).__name__}"

    def _read(self, owner: str, request: Request, on_reply: Callable[[Reply], None]) -> None:
        self._reader.submit(owner, request, lambda reply: self._deliver(functools.partial(on_reply, reply)))

    def _deliver(self, action: Callable[[], None]) -> None:
        """Runs it on the discovery thread. Any thread may call this."""
        self._replies.put(action)
        os.eventfd_write(self._wakeup, 1)
