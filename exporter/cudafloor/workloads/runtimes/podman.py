"""Finds Podman's containers by their conmon processes. CRI-O's live containers have one too."""

from __future__ import annotations

import functools
from typing import NamedTuple

from cudafloor.system.processes import is_nested, leads_session, owner_of, start_time
from cudafloor.system.users import under_user
from cudafloor.workloads.lifecycle.container_start import ContainerStart
from cudafloor.workloads.linux.inotify import REPLACED
from cudafloor.workloads.linux.process import Process
from cudafloor.workloads.runtimes import container_storage
from cudafloor.workloads.runtimes.conmon import Conmon
from cudafloor.workloads.runtimes.crio import CriO
from cudafloor.workloads.runtimes.daemons import RuntimeDirectory
from cudafloor.workloads.runtimes.owned_files import OwnedFiles
from cudafloor.workloads.runtimes.protocol import Runtime, RuntimeContext

_MAX_MONITORS_OF_A_USER = 100


class _Met(NamedTuple):
    owner: int
    start: ContainerStart | None
    container_id: str


class Podman(Runtime):
    """The runtime of every container that runs under conmon."""

    monitor_name = "conmon"

    def __init__(self, context: RuntimeContext, crio: CriO) -> None:
        self._context = context
        self._procfs = context.paths.procfs
        self._crio = crio
        self._met: dict[Process, _Met] = {}

    def rescan(self) -> None:
        self._forget_the_dead()
        for monitor in [each for each, met in self._met.items() if met.start and met.start.is_abandoned]:
            del self._met[monitor]
            self.meet_monitor(monitor.pid)

    def meet_monitor(self, pid: int) -> bool:
        born, owner = start_time(self._procfs, pid), owner_of(self._procfs, pid)
        # Of conmon's several processes, the one that stays takes a session of its own.
        if born is None or owner is None or not leads_session(self._procfs, pid):
            return False
        if Process(pid, born) in self._met or is_nested(self._procfs, pid):
            return True
        if owner and self._has_too_many(owner):
            return True  # its container is still judged, as one of an unknown runtime
        conmon = Conmon(self._context.paths, pid, owner)
        start = self._context.follow(conmon) if conmon.is_of_a_start else None
        self._met[Process(pid, born)] = _Met(owner, start, conmon.id)
        if start:
            self._watch_names(conmon)
        if conmon.is_of_a_start and owner == 0 and conmon.persistent:
            self._crio.catch_up_beside(conmon.bundle, conmon.persistent)
        return True

    def _watch_names(self, conmon: Conmon) -> None:
        host, directory = self._context.paths.rootfs, container_storage.records_directory(conmon.bundle)
        if conmon.files.owns_directory(directory) and (real := RuntimeDirectory(host, directory).resolved()):
            changed = functools.partial(self._records_changed, directory, conmon.files)
            self._context.watches.add(real.here, changed, REPLACED)

    def _records_changed(self, directory: str, files: OwnedFiles, file_name: str, _exists: bool) -> None:
        if file_name not in container_storage.RECORDS:
            return
        stored = container_storage.containers_in(directory, files)
        for owner, start, container_id in self._met.values():
            name = stored[container_id].name if container_id in stored else None
            if start and name and owner == files.owner:
                start.rename(under_user(self._context.paths.rootfs, owner, name), name)

    def _has_too_many(self, owner: int) -> bool:
        def count() -> int:
            return sum(each.owner == owner for each in self._met.values())

        if count() >= _MAX_MONITORS_OF_A_USER:
            self._forget_the_dead()
        return count() >= _MAX_MONITORS_OF_A_USER

    def _forget_the_dead(self) -> None:
        self._met = {monitor: met for monitor, met in self._met.items() if monitor.is_alive(self._procfs)}
