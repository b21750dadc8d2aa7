"""The processes of a group, and the combined result of reading their roots."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from cudafloor.facts.workload import Workload
from cudafloor.workloads.identity import slurm
from cudafloor.workloads.lifecycle.driver_use import DriverUse
from cudafloor.workloads.lifecycle.follower import FollowContext
from cudafloor.workloads.lifecycle.gpu_access import Enclosure, GpuSigns, gpu_access, without_base_image
from cudafloor.workloads.lifecycle.group_root import GroupRoot
from cudafloor.workloads.lifecycle.root_reader import RootReader
from cudafloor.workloads.linux.mounts import Root
from cudafloor.workloads.linux.process import Process
from cudafloor.workloads.model.precedence import doubted, has_cuda, together
from cudafloor.workloads.model.reading import ReadScope
from cudafloor.workloads.model.sighting import DeviceChoice, Identity, ProcessUse

MAX_ROOTS = 16


class _Member(NamedTuple):
    process: Process
    root: Root | None
    """None on the host's own root."""


class GroupMembers:
    """A group's processes. They are read once for each root, since a job's script and its container differ."""

    def __init__(self, identity: Identity, context: FollowContext, on_reply: Callable[[], None]) -> None:
        self._owner = f"{identity.runtime} {identity.name}"
        self._is_job = identity.hpc_job is not None
        self._context = context
        self._on_reply = on_reply
        self._members: dict[int, _Member] = {}
        self._roots: dict[Root | None, GroupRoot] = {}
        self._deciding: list[GroupRoot] = []
        """The roots that show CUDA now, or else those that last did."""
        self._has_too_many_roots = False
        self._allocation: set[int] | None = None

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, pid: object) -> bool:
        return pid in self._members

    @property
    def oldest(self) -> Process:
        return self._oldest_first()[0].process

    @property
    def was_sampled(self) -> bool:
        return bool(self._roots)

    @property
    def is_being_read(self) -> bool:
        return any(each.reader.is_under_way for each in self._roots.values())

    @property
    def has_loaded_driver(self) -> bool:
        return any(each.reader.driver_use is not DriverUse.NONE for each in self._roots.values())

    @property
    def choices(self) -> tuple[DeviceChoice, ...]:
        """Slurm numbers a job's GPUs in ways of its own, and has already said which they are."""
        of_roots = [each.reader.choices for each in self._deciding]
        if self._allocation is not None or not all(of_roots):
            return ()
        return tuple(choice for choices in of_roots for choice in choices)

    @property
    def processes(self) -> tuple[ProcessUse, ...] | None:
        """None if none could be read."""
        return tuple(use for each in self._live_roots() for use in each.reader.processes or ()) or None

    def add(self, process: Process, root: Root | None) -> None:
        self._members[process.pid] = _Member(process, root)

    def remove(self, pid: int) -> None:
        del self._members[pid]

    def remove_the_dead(self) -> bool:
        """Whether there were any."""
        dead = [pid for pid, each in self._members.items() if not each.process.is_alive(self._context.procfs)]
        for pid in dead:
            self.remove(pid)
        return bool(dead)

    def sample(self) -> None:
        members = self._oldest_first()
        live = list(dict.fromkeys(member.root for member in self._members.values()))
        self._has_too_many_roots, live = len(live) > MAX_ROOTS, live[:MAX_ROOTS]
        for root in live:
            self._sample_root(root, [member.process for member in members if member.root == root])
        unused = [root for root in self._roots if root not in live]
        for root in unused[: max(len(self._roots) - MAX_ROOTS, 0)]:
            self._roots.pop(root).reader.close()
        self._deciding = self._current_roots() or self._deciding

    def take_replies(self) -> bool:
        """Whether there were any."""
        answered = [each for each in self._roots.values() if each.take_replies()]
        if current := [each for each in answered if each.is_current]:  # even if its program has crashed since
            self._deciding = list(dict.fromkeys((*self._current_roots(), *current)))
        return bool(answered)

    def reading(self, gpu_may_be_cause: bool = False) -> tuple[Workload, tuple[int, ...]]:
        """The group as one workload, and its GPUs. Only once it was sampled."""
        busy = (each for each in self._live_roots() if not each.is_idle)
        failure = next(filter(None, (each.reader.failure for each in (*busy, *self._deciding))), None)
        if self._has_too_many_roots:
            failure = Workload(error=f"its processes have more than {MAX_ROOTS} different roots", limit="processes")
        contents = doubted(together([each.contents for each in self._deciding or self._roots.values()]), failure)
        signs = (self._signs(root, each.reader, contents) for root, each in self._roots.items())
        access = gpu_access(*(each._replace(gpu_may_be_cause=gpu_may_be_cause) for each in signs))
        contents = without_base_image(contents, access)
        path = contents.path_to_gpu if access.granted else None
        if path:
            is_privileged = any(root and root.sees_all_devices for root in self._roots)
            # A process on the host was given no GPU, and may well hide them all on purpose.
            visible = path.visible_devices if self._allocation or any(self._roots) else ()
            path = replace(path, privileged=is_privileged, visible_devices=visible)
        return replace(contents, gpu_access=access.granted, path_to_gpu=path), access.minors

    def close(self) -> None:
        for each in self._roots.values():
            each.reader.close()

    def _oldest_first(self) -> list[_Member]:
        return sorted(self._members.values(), key=lambda each: (each.process.born, each.process.pid))

    def _sample_root(self, root: Root | None, processes: list[Process]) -> None:
        if root not in self._roots:
            on_host = ReadScope.PROGRAMS if self._is_job else ReadScope.LOADED
            scope = ReadScope.IMAGE if root else on_host
            self._roots[root] = GroupRoot(self._owner, scope, self._context, self._on_reply)
        for program in self._roots[root].sample(processes):
            if self._is_job and (given := slurm.allocation(program)) is not None:
                self._allocation = {*(self._allocation or ()), *given}

    def _live_roots(self) -> list[GroupRoot]:
        live = {member.root for member in self._members.values()}
        return [each for root, each in self._roots.items() if root in live]

    def _current_roots(self) -> list[GroupRoot]:
        return [each for each in self._live_roots() if each.is_current]

    def _signs(self, root: Root | None, reader: RootReader, contents: Workload) -> GpuSigns:
        if self._is_job:
            allocation = self._allocation
            return GpuSigns(Enclosure.JOB, allocation is not None, tuple(allocation or ()))
        if root:
            return GpuSigns(
                Enclosure.FOREIGN_ROOT,
                was_given=root.has_driver_mounted,
                in_dev=reader.minors,
                sees_all_devices=root.sees_all_devices,
                driver_use=reader.driver_use,
                has_loaded_cuda=reader.has_loaded_cuda,
            )
        may_have_cuda = has_cuda(contents) or contents.error is not None
        return GpuSigns(Enclosure.NONE, driver_use=reader.driver_use, may_have_cuda=may_have_cuda)
