"""Facts about processes, from /proc."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Iterator

from cudafloor.system.paths import names_in, read_bytes, read_text

_CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH, _CAP_SYS_PTRACE = 1 << 1, 1 << 2, 1 << 19
_UNMAPPED_UID = 65534
_MAX_ANCESTORS = 64
_PF_FORKNOEXEC = 0x40


class ProcessFinder:
    """Finds the processes whose name, cut by the kernel to 15 bytes, is one of `names`."""

    def __init__(self, procfs: str, names: tuple[str, ...], reread_after: float) -> None:
        self._procfs = procfs
        self._names = {name[:15] for name in names}
        self._reread_after = reread_after
        self._reread_at = 0.0
        self._seen_once: set[str] = set()
        self._ruled_out: set[str] = set()

    def find(self, skip: Collection[int] = ()) -> dict[int, str]:
        """The name of each, by its id."""
        if time.monotonic() >= self._reread_at:
            self._reread_at = time.monotonic() + self._reread_after
            self._ruled_out.clear()
        pids = {name for name in names_in(self._procfs) if name.isdigit()}.difference(map(str, skip))
        candidates = {pid: name_of(self._procfs, int(pid)) for pid in pids - self._ruled_out}
        found = {pid: name for pid, name in candidates.items() if name in self._names}
        # A new process is checked twice, since it gets its name only at its exec.
        self._ruled_out = (pids & self._seen_once) - found.keys()
        self._seen_once = pids
        return {int(pid): name for pid, name in found.items() if start_time(self._procfs, int(pid))}


def name_of(procfs: str, pid: int) -> str:
    return read_text(f"{procfs}/{pid}/comm", 64) or ""


def arguments_of(procfs: str, pid: int) -> list[str]:
    data = read_bytes(f"{procfs}/{pid}/cmdline", 1 << 16) or b""
    return os.fsdecode(data).rstrip("\0").split("\0") if data else []


def flag_in(arguments: list[str], *names: str) -> str | None:
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        name, equals, value = argument.partition("=")
        if name in names:
            return value if equals else following
    return None


def owner_of(procfs: str, pid: int) -> int | None:
    """The real user, whom a setuid program does not change."""
    match = re.search(r"(?m)^Uid:\t(\d+)", read_text(f"{procfs}/{pid}/status", 4096) or "")
    return int(match[1]) if match else None


def is_nested(procfs: str, pid: int) -> bool:
    """Whether it has a PID namespace below ours, and so numbers its processes otherwise."""
    return bool(re.search(r"(?m)^NSpid:\t\d+\t", read_text(f"{procfs}/{pid}/status") or ""))


def start_time(procfs: str, pid: int) -> int | None:
    """Together with the pid, this identifies one process permanently. None once it has died."""
    fields = _stat(procfs, pid)
    return int(fields[19]) if fields and fields[0] not in (b"Z", b"X") else None


def started_at(ticks: int) -> float:
    """A `start_time` in seconds since boot."""
    return ticks / os.sysconf("SC_CLK_TCK")


def cpu_time(pid: int) -> int | None:
    """In nanoseconds, from the clock that clock_getcpuclockid(3) gives."""
    try:
        return time.clock_gettime_ns(~pid << 3 | 2)
    except OSError:
        return None


def wants_processor(pid: int) -> bool:
    """Whether any thread of one of our own children is running, or is ready to."""
    tasks = f"/proc/{pid}/task"
    return any(_stat(tasks, int(thread))[:1] == [b"R"] for thread in names_in(tasks))


def has_run_a_program(procfs: str, pid: int) -> bool:
    """False from its fork until its first exec."""
    fields = _stat(procfs, pid)
    return bool(fields) and not int(fields[6]) & _PF_FORKNOEXEC


def leads_session(procfs: str, pid: int) -> bool:
    fields = _stat(procfs, pid)
    return bool(fields) and int(fields[3]) == pid


def ancestors_of(procfs: str, pid: int) -> Iterator[int]:
    """Nearest first, without init."""
    for _ in range(_MAX_ANCESTORS):
        if (pid := parent_of(procfs, pid)) <= 1:
            return
        yield pid


def parent_of(procfs: str, pid: int) -> int:
    fields = _stat(procfs, pid)
    return int(fields[1]) if fields else 0


def why_blind(procfs: str) -> str | None:
    """Why other users' processes cannot be read, if they cannot."""
    advice = "run as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
    match = re.search(r"^CapEff:\s*([0-9a-f]+)", read_text("/proc/self/status") or "", re.MULTILINE)
    held = int(match[1], 16) if match else 0
    if not held & _CAP_SYS_PTRACE or not held & (_CAP_DAC_READ_SEARCH | _CAP_DAC_OVERRIDE):
        return f"no permission to read other users' processes: {advice}"
    try:
        if os.stat(f"{procfs}/1").st_uid == _UNMAPPED_UID:
            return f"a user namespace hides other users' processes: {advice}, outside it"
    except OSError:
        return f"{procfs} lists no process 1: point --path.procfs at the host's /proc"
    if os.getpid() == 1:
        return "this container sees only its own processes: give it the host's (--pid=host, hostPID)"
    return None


def _stat(procfs: str, pid: int) -> list[bytes]:
    # The name, in brackets, may itself hold spaces and brackets.
    return (read_bytes(f"{procfs}/{pid}/stat", 4096) or b"").rpartition(b")")[2].split()
