"""The workload of a process that is in none of the containers that we follow."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import NamedTuple

from cudafloor.system.paths import Paths, read_link
from cudafloor.system.processes import ancestors_of, name_of, parent_of
from cudafloor.workloads.identity import naming, slurm
from cudafloor.workloads.linux import process
from cudafloor.workloads.linux.journal import Invocation, invocation_of
from cudafloor.workloads.linux.maps import may_have_cuda_loaded
from cudafloor.workloads.linux.mounts import Root, root_of
from cudafloor.workloads.linux.process import variables_of
from cudafloor.workloads.model.sighting import Identity

_STARTERS = tuple(f"/{name}/bin/starter{kind}" for name in ("apptainer", "singularity") for kind in ("", "-suid"))


class ProcessPlace(NamedTuple):
    """Where a process belongs."""

    identity: Identity
    root: Root | None
    """None on the host's own root."""
    monitor: int | None = None
    """The shim or conmon above it. It may yet turn out to be the container of a runtime that we know."""
    invocation: Invocation | None = None
    """The run of the systemd service that it belongs to."""


class Placer:
    """Works out the workload of a process from its root, its cgroup and its ancestors."""

    def __init__(self, paths: Paths, monitor_names: Collection[str]) -> None:
        self._monitor_names = monitor_names
        self._paths = paths
        self._procfs = paths.procfs
        self._host_namespace = process.host_namespace(paths.procfs)
        self._own_namespace = process.mount_namespace(paths.procfs, os.getpid())
        self._host_root = root_of(paths.procfs, 1)
        self._roots: dict[str, Root | None] = {}

    def forget(self) -> None:
        """A namespace's root changes while a runtime sets it up, and its number is soon reused."""
        self._roots.clear()

    def place(self, pid: int, namespace: str) -> ProcessPlace | None:
        """None for a process on the host that has no CUDA loaded."""
        # Our own NVML child has libcuda loaded, since NVML loads it.
        if self._is_starter(pid) or parent_of(self._procfs, pid) == os.getpid():
            return None
        root = self._foreign_root(pid, namespace)
        if root and namespace == self._own_namespace:
            return None
        job = slurm.job_of(self._paths, pid, ancestors_of(self._procfs, pid))
        if job and name_of(self._procfs, pid) != slurm.STEP_DAEMON:
            image = naming.apptainer_image(self._procfs, pid) if root else None
            account = dict(variables_of(self._procfs, pid)).get("SLURM_JOB_ACCOUNT")
            identity = Identity("slurm", job, image=image, hpc_job=job, owner=account)
            return ProcessPlace(identity, root, self._monitor_of(pid) if root else None)
        if root:
            first = self._first_in(namespace, pid)
            return ProcessPlace(naming.in_container(self._paths, first, root), root, self._monitor_of(pid))
        if not may_have_cuda_loaded(self._procfs, pid):
            return None
        unit = naming.unit_of(self._procfs, pid)
        invocation = invocation_of(self._procfs, *unit) if unit and unit.name.endswith(".service") else None
        return ProcessPlace(naming.on_host(self._paths, pid, unit), None, invocation=invocation)

    def _foreign_root(self, pid: int, namespace: str) -> Root | None:
        """A service with a private /tmp has a namespace of its own, and still the host's root."""
        if namespace == self._host_namespace:
            return None
        if read_link(f"{self._procfs}/{pid}/root") != "/":  # after a chroot, it sees no mount at /
            return None
        if namespace not in self._roots:
            self._roots[namespace] = root_of(self._procfs, pid)
        root = self._roots[namespace]
        return root if root and not (self._host_root and root.is_same_as(self._host_root)) else None

    def _first_in(self, namespace: str, pid: int) -> int:
        for ancestor in ancestors_of(self._procfs, pid):
            if process.mount_namespace(self._procfs, ancestor) != namespace or self._is_starter(ancestor):
                break
            pid = ancestor
        return pid

    def _is_starter(self, pid: int) -> bool:
        """Apptainer's own program, which sets a container up and may stay as its init."""
        return (read_link(f"{self._procfs}/{pid}/exe") or "").endswith(_STARTERS)

    def _monitor_of(self, pid: int) -> int | None:
        ancestors = ancestors_of(self._procfs, pid)
        return next((each for each in ancestors if name_of(self._procfs, each) in self._monitor_names), None)
