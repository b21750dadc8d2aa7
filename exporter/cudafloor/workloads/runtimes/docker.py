"""Watches Docker's records for the container exits that no containerd task shows."""

from __future__ import annotations

import functools
import time
import weakref
from typing import NamedTuple

from cudafloor.system.paths import names_in
from cudafloor.workloads.lifecycle.container_start import ContainerStart
from cudafloor.workloads.linux.inotify import REPLACED
from cudafloor.workloads.model.sighting import Ending
from cudafloor.workloads.model.start_record import Description, RecordedEnd
from cudafloor.workloads.runtimes.containerd_store import ContainerdStore
from cudafloor.workloads.runtimes.daemons import Daemons, RuntimeDirectory
from cudafloor.workloads.runtimes.docker_record import RECORD, DockerRecord, DockerState
from cudafloor.workloads.runtimes.protocol import Runtime, RuntimeContext

# Docker records an end a little after the task shows it.
_SAME_END_SECONDS = 3.0


class _Loop(NamedTuple):
    description: Description
    named_at: float
    """When it was last seen to have that name. Its own starts are all earlier, and another's by that name later."""


class Docker(Runtime):
    """Docker's records. Its live containers are found as containerd's tasks."""

    def __init__(self, context: RuntimeContext, daemons: Daemons) -> None:
        self._context = context
        self._daemons = daemons
        self._known: dict[RuntimeDirectory, set[str]] = {}
        self._unwatched: set[str] = set()
        self._with_task: dict[str, ContainerStart] = {}
        self._ending: weakref.WeakValueDictionary[str, ContainerStart] = weakref.WeakValueDictionary()
        """The starts whose task has gone, while they wait for Docker to record how they ended."""
        self._accounted_until: dict[str, float] = {}
        """An end that was recorded before this date has been reported already."""
        self._looping: dict[str, _Loop] = {}
        """Those that Docker restarts. Between two starts they have no task to show that they were stopped."""

    def look(self) -> None:
        for root in self._daemons.docker_roots:
            directory = f"{root.here}/containers"
            self._context.watches.add(directory, functools.partial(self._container_changed, root))
            known, present = self._known.setdefault(root, set()), set(names_in(directory))
            for container_id in (known ^ present) | (present & self._unwatched):
                self._container_changed(root, container_id, container_id in present)

    def task_started(self, container_id: str, start: ContainerStart) -> None:
        self._with_task[container_id] = start
        if loop := self._looping.get(container_id):
            self._looping[container_id] = loop._replace(named_at=time.time())

    def task_ended(self, container_id: str, start: ContainerStart) -> None:
        self._ending[container_id] = start
        self._with_task.pop(container_id, None)
        if any(container_id in known for known in self._known.values()):
            self._accounted_until[container_id] = time.time() + _SAME_END_SECONDS

    def _container_changed(self, root: RuntimeDirectory, container_id: str, exists: bool) -> None:
        self._unwatched.discard(container_id)
        if not exists:
            self._known[root].discard(container_id)
            self._accounted_until.pop(container_id, None)
            self._end_loop(container_id)
            return
        self._known[root].add(container_id)
        changed = functools.partial(self._record_changed, root, container_id)
        if self._context.watches.add(f"{root.here}/containers/{container_id}", changed, REPLACED) is None:
            self._unwatched.add(container_id)
        changed(RECORD, True)

    def _record_changed(self, root: RuntimeDirectory, container_id: str, name: str, _exists: bool) -> None:
        if name != RECORD:
            return
        if start := self._ending.get(container_id):
            start.wake()  # with --rm, the record is gone a few milliseconds after it has the status
        if not (record := DockerRecord(root, container_id)):
            return
        if running := self._with_task.get(container_id):
            running.rename(record.name, record.name)
            return
        state = record.state()
        if state.restarting or container_id in self._looping:
            self._looping[container_id] = _Loop(record.description(())._replace(layers=None), time.time())
        if state.ending is Ending.WELL or state.being_removed:
            self._end_loop(container_id)
        elif not state.restarting and not state.running:  # Docker has given up on it
            self._looping.pop(container_id, None)
        if state.ending and state.ending is not Ending.WELL and self._is_new(container_id, state):
            self._accounted_until[container_id] = state.ended + _SAME_END_SECONDS / 10
            # dockerd's own containerd, if it starts one, keeps its root inside Docker's.
            roots = (RuntimeDirectory(root.host, f"{root.path}/containerd/daemon"), *self._daemons.containerd_roots)
            description = record.description(map(ContainerdStore, roots))
            # A start that was refused has no time of its own.
            has_run = state.ending is not Ending.REFUSED and 0 < state.started < state.ended
            started = state.started if has_run else state.ended
            self._context.follow(RecordedEnd(container_id, description, started, state.ending, state.ended))

    def _is_new(self, container_id: str, state: DockerState) -> bool:
        now, accounted_until = time.time(), self._accounted_until.get(container_id, 0.0)
        if state.ended <= now - self._context.settings.remember or (state.being_removed and accounted_until):
            return False
        was_clock_stepped_back = state.ended <= now and accounted_until > now + _SAME_END_SECONDS
        return state.ended > accounted_until or was_clock_stepped_back

    def _end_loop(self, container_id: str) -> None:
        if loop := self._looping.pop(container_id, None):
            self._context.follow(RecordedEnd(container_id, loop.description, loop.named_at, Ending.WELL, time.time()))
