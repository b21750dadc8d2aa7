"""The discovery loop: events first, and a slow rescan behind them."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import queue
import select
import time
from collections.abc import Callable
from typing import NamedTuple

from cudafloor.system.health import HealthRecord
from cudafloor.system.paths import Paths, names_in
from cudafloor.system.processes import why_blind
from cudafloor.workloads.cgroups import Cgroups
from cudafloor.workloads.containerd import Task
from cudafloor.workloads.daemons import Daemons, Folder, RuntimeFolders
from cudafloor.workloads.docker_records import DockerRecords
from cudafloor.workloads.run import Run, Surroundings
from cudafloor.workloads.sighting import Reader, Reply, Request, Sighting
from cudafloor.workloads.source import Source
from cudafloor.workloads.watches import Watches

_log = logging.getLogger(__name__)
_HEARTBEAT_SECONDS = 5.0
_SECONDS_BETWEEN_LOOKS = 0.25


class TrackerSettings(NamedTuple):
    remember: float = 900.0
    rescan: float = 60.0
    folders: RuntimeFolders = RuntimeFolders()


class Tracker:
    """Everything but `wake` belongs to the one thread that calls `turn`."""

    def __init__(
        self, paths: Paths, settings: TrackerSettings, reader: Reader, report: Callable[[Sighting], None]
    ) -> None:
        """Raises OSError where inotify cannot be had."""
        self._paths = paths
        self._settings = settings
        self._reader = reader
        self._watches = Watches()
        self._cgroups = Cgroups(paths, self._watches, self._cgroup_appeared)
        self._daemons = Daemons(paths, settings.folders)
        self._docker = DockerRecords(self._watches, settings.remember, self._track)
        self._surroundings = Surroundings(paths.procfs, self._cgroups, settings.rescan, self._read, report)
        self._tasks: dict[Folder, tuple[Task, Run]] = {}
        self._runs: set[Run] = set()
        self._by_pidfd: dict[int, Run] = {}
        self._first_runs: set[Run] | None = None
        self._replies: queue.SimpleQueue[tuple[Run, Reply]] = queue.SimpleQueue()
        self._wakeup = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._poller = select.epoll()
        for descriptor in (self._wakeup, self._watches.fileno()):
            self._poller.register(descriptor, select.EPOLLIN)
        self._rescan_at = 0.0
        self._look_at: float | None = None
        self._looked_at = 0.0
        self._trouble: str | None = None
        self._rescan_seconds = 0.0

    def wake(self) -> None:
        os.eventfd_write(self._wakeup, 1)

    def turn(self, record: HealthRecord) -> None:
        """Waits for the next event or deadline, and handles all that is due."""
        dues = [run.due for run in self._runs if run.due is not None]
        due = min(self._rescan_at, self._look_at or self._rescan_at, *dues)
        for descriptor, _ in self._poller.poll(min(max(due - time.monotonic(), 0), _HEARTBEAT_SECONDS)):
            self._handle(descriptor)
        now = time.monotonic()
        if now >= self._rescan_at:
            self._rescan()
        elif self._look_at and now >= self._look_at:
            self._look_for_runtimes()
        for run in [run for run in self._runs if run.due is not None and run.due <= now]:
            self._step(run)
        if self._first_runs is None:
            self._first_runs = set(self._runs)
        self._first_runs = {run for run in self._first_runs if not run.is_settled}
        if self._trouble or self._watches.exhausted:
            record.failed(self._trouble or "out of inotify watches: raise fs.inotify.max_user_watches")
        elif not self._first_runs:
            record.succeeded(self._rescan_seconds)

    def _handle(self, descriptor: int) -> None:
        if descriptor == self._wakeup:
            os.eventfd_read(self._wakeup)
            while not self._replies.empty():
                run, reply = self._replies.get()
                if not run.finished:
                    run.receive(reply)
        elif descriptor == self._watches.fileno():
            if not self._watches.dispatch():
                self._rescan_at = 0.0
        elif died := self._by_pidfd.pop(descriptor, None):
            self._poller.unregister(descriptor)
            died.due = 0.0

    def _rescan(self) -> None:
        began = time.monotonic()
        self._rescan_at = began + self._settings.rescan
        self._watches.exhausted = False
        self._trouble = why_blind(self._paths.procfs)
        if not self._trouble:
            self._cgroups.rescan()
            self._look_for_runtimes()
            for folder, (task, _) in list(self._tasks.items()):
                if not task.exists():
                    self._task_gone(folder)
        self._rescan_seconds = time.monotonic() - began

    def _cgroup_appeared(self, path: str) -> None:
        """If it is not a container that we know, a runtime may have started since we last looked."""
        if not any(task.id in path for task, _ in self._tasks.values()):
            self._look_at = self._look_at or max(time.monotonic(), self._looked_at + _SECONDS_BETWEEN_LOOKS)

    def _look_for_runtimes(self) -> None:
        self._look_at, self._looked_at = None, time.monotonic()
        self._daemons.look()
        for folder in self._daemons.task_folders:
            self._watches.add(folder.here, functools.partial(self._namespace_changed, folder))
            for name in names_in(folder.here):
                self._namespace_changed(folder, name, True)
        for root in self._daemons.docker_roots:
            self._docker.scan(root)

    def _namespace_changed(self, parent: Folder, name: str, exists: bool) -> None:
        folder = Folder(parent.host, f"{parent.path}/{name}")
        if exists:
            self._watches.add(folder.here, functools.partial(self._task_changed, folder))
            for task_id in names_in(folder.here):
                self._task_changed(folder, task_id, True)

    def _task_changed(self, parent: Folder, name: str, exists: bool) -> None:
        folder = Folder(parent.host, f"{parent.path}/{name}")
        if folder in self._tasks:
            if self._tasks[folder][0].exists():
                return
            self._task_gone(folder)
        if exists and not name.startswith("."):  # containerd renames a folder so before deleting it
            with contextlib.suppress(OSError):
                task = Task(folder, self._paths, self._daemons)
                self._docker.task_started(task.id)
                self._tasks[folder] = (task, self._track(task))

    def _task_gone(self, folder: Folder) -> None:
        task, run = self._tasks.pop(folder)
        self._docker.task_ended(task.id)
        if run.finished:
            task.close()
        else:
            run.due = 0.0

    def _track(self, source: Source) -> Run:
        run = Run(source, self._surroundings)
        self._runs.add(run)
        return run

    def _step(self, run: Run) -> None:
        was_watched = run.pidfd is not None
        try:
            run.step()
        except Exception as error:
            # One container's odd files must not hide the others. The next rescan tries it again.
            _log.debug("following %s failed", run.source.id, exc_info=True)
            self._trouble = f"a container could not be followed: {type(error).__name__}"
            self._tasks = {folder: pair for folder, pair in self._tasks.items() if pair[1] is not run}
            run.finished = True
        if run.finished:
            self._drop(run)
        elif run.pidfd is not None and not was_watched:
            self._by_pidfd[run.pidfd] = run
            self._poller.register(run.pidfd, select.EPOLLIN)

    def _drop(self, run: Run) -> None:
        self._runs.discard(run)
        if run.pidfd in self._by_pidfd:
            del self._by_pidfd[run.pidfd]
            self._poller.unregister(run.pidfd)
        run.close()
        if all(run is not other for _, other in self._tasks.values()):
            run.source.close()

    def _read(self, run: Run, request: Request) -> None:
        def deliver(reply: Reply) -> None:
            self._replies.put((run, reply))
            self.wake()

        self._reader.submit(run.source.id, request, deliver)
