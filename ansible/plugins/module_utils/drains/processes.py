"""What runs on the node that a rollout must take into account."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ..programs import exists
from .protocol import Drain

_DAEMONS = {
    "slurmd": "slurm",
    "dockerd": "docker",
    **dict.fromkeys(("kubelet", "k3s", "rke2", "kubelite"), "kubernetes"),
}
_MANAGED = re.compile(r"system\.slice|machine\.slice|kubepods|/docker/|k8s\.io")
_CONTAINER = re.compile(r"machine\.slice|kubepods|/docker[/-]|k8s\.io|libpod")
_SLURM_JOB = re.compile(r"/slurm(_[^/]*)?/|slurmstepd\.scope")
# A login's, cron's, or one of `systemd-run`.
_OTHER_JOB = re.compile(r"/(crond?|atd|sshd?|tailscaled)(@[^/]*)?\.service|/run-[^/]*\.(service|scope)")
# These schedulers start their jobs in their own service's cgroup, or in one named for them. Their daemons watch GPUs.
_BATCH_JOB = re.compile(r"/(pbs|pbs_jobs|pbs_mom|pbspro|lsf|lsfd|condor|htcondor)(-\w+)?([./]|$)", re.MULTILINE)
_BATCH_SYSTEMS = {"pbs_mom": "PBS", "sbatchd": "LSF", "condor_startd": "HTCondor"}
_BATCH_DAEMON = re.compile(r"pbs_mom|lim|elim\..*|res|sbatchd|condor_(startd|starter|gpu.*)")


def named() -> Iterator[tuple[Path, str]]:
    """Each process and its name, which the kernel cuts at 15 bytes, even inside a character."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            yield process, (process / "comm").read_text(errors="replace").strip()


def drains_needed() -> list[str]:
    found = {_DAEMONS.get(name.partition("-")[0]) for _, name in named()}
    found.add("podman" if exists("podman") else None)
    return sorted(filter(None, found))


def batch_systems() -> list[str]:
    """Return the schedulers that start jobs here, and that no drain of ours can close."""
    found = set()
    for process, name in named():
        with contextlib.suppress(OSError):
            if name in _BATCH_SYSTEMS and is_the_hosts_own((process / "cgroup").read_text(), process.stat().st_uid):
                found.add(_BATCH_SYSTEMS[name])
    return sorted(found)


def is_the_hosts_own(cgroups: str, user: int) -> bool:
    """A pilot job, a container or a user's own pool can run the same daemon, and the other drains cover those."""
    if _SLURM_JOB.search(cgroups) or _CONTAINER.search(cgroups):
        return False
    return user == 0 or ("system.slice" in cgroups and not _OTHER_JOB.search(cgroups))


class ProcessDrain(Drain):
    """Waits for processes with a GPU open that no other drain covers and no service would bring back: a job in tmux."""

    def __init__(self, drains: Collection[str]) -> None:
        self._drains = drains

    def blockers(self) -> list[str]:
        found = []
        for process, name in named():
            with contextlib.suppress(OSError):
                cgroups = (process / "cgroup").read_text(errors="replace")
                if is_unmanaged(name, cgroups, self._drains) and any(map(_is_gpu, (process / "fd").iterdir())):
                    found.append(f"process {process.name} ({name})")
        return found


def is_unmanaged(name: str, cgroups: str, drains: Collection[str]) -> bool:
    if _BATCH_JOB.search(cgroups):
        return not _BATCH_DAEMON.fullmatch(name)
    if _SLURM_JOB.search(cgroups):
        return "slurm" not in drains
    return bool(_OTHER_JOB.search(cgroups) or not _MANAGED.search(cgroups))


def _is_gpu(descriptor: Path) -> bool:
    with contextlib.suppress(OSError):
        return re.fullmatch(r"/dev/nvidia\d+", os.readlink(descriptor)) is not None
    return False
