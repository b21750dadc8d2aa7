"""Which Slurm job a process belongs to, and which GPUs that job was given."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator

from cudafloor.bundle.loader.program import Program
from cudafloor.system.paths import Paths, names_in, read_text
from cudafloor.system.processes import arguments_of, name_of, owner_of

STEP_DAEMON = "slurmstepd"
# cgroup v1: /slurm[_node]/uid_N/job_N. v2: /system.slice/[node_]slurmstepd.scope/job_N.
_JOB_CGROUP = re.compile(
    r"(?m)^\d+:[^:\n]*:(?:/\.\.)*(?:/slurm[^/\n]*/uid_\d+|(?:/system\.slice)?/[^/\n]*stepd\.scope)/job_(\d+)"
)
# From 26.05, v2 has the job's SLUID in place of job_N: an "s" and 13 digits of Crockford's base 32.
_SLUID_CGROUP = re.compile(r"(?m)^0::(?:/\.\.)*(?:/system\.slice)?/([^/\n]*stepd\.scope/s[0-9A-Z]{13})/")
_STEP_TITLE = re.compile(r"slurmstepd: \[(\d+)\.")


def job_of(paths: Paths, pid: int, ancestors: Iterable[int]) -> str | None:
    """By its cgroup; or by its step's daemon, where Slurm makes no cgroups or names them otherwise."""
    cgroups = read_text(f"{paths.procfs}/{pid}/cgroup") or ""
    if match := _JOB_CGROUP.search(cgroups):
        return match[1]
    if not (match := _SLUID_CGROUP.search(cgroups)):
        return _job_of_daemon_among(paths.procfs, ancestors)
    # An adopted or daemonised process has no such ancestor, but the job's cgroup holds its daemons.
    daemons = itertools.chain(ancestors, _step_daemons(paths.sysfs, match[1]))
    return _job_of_daemon_among(paths.procfs, daemons) or posixpath.basename(match[1])


def _step_daemons(sysfs: str, job_cgroup: str) -> Iterator[int]:
    for top in ("system.slice", "", "unified/system.slice"):
        job = f"{sysfs}/fs/cgroup/{top}/{job_cgroup}"
        for step in (name for name in names_in(job) if name.startswith("step_")):
            yield from map(int, (read_text(f"{job}/{step}/slurm/cgroup.procs") or "").split())


def _job_of_daemon_among(procfs: str, pids: Iterable[int]) -> str | None:
    for pid in pids:
        if name_of(procfs, pid) == STEP_DAEMON and owner_of(procfs, pid) == 0:
            match = _STEP_TITLE.match(" ".join(arguments_of(procfs, pid)))
            return match[1] if match else None
    return None


def allocation(program: Program) -> tuple[int, ...] | None:
    """The GPUs' numbers, which Slurm counts in the order of their device files. None if it was given none."""
    # A step on another node inherits the first node's SLURM_JOB_GPUS.
    listed = program.get("SLURM_STEP_GPUS") or program.get("SLURM_JOB_GPUS")
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{1,3})*", listed):
        return tuple(map(int, listed.split(",")))
    return () if listed or program.get("SLURM_GPUS_ON_NODE") not in ("", "0") else None
