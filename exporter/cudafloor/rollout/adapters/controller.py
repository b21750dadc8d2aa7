"""The machine that runs the playbook: its clock, its user, and whether a playbook on it still runs."""

from __future__ import annotations

import contextlib
import getpass
import multiprocessing
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from cudafloor.rollout.errors import TimedOut
from cudafloor.rollout.stored.origin import Origin, Owner


class ThisController:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say

    def say(self, text: str) -> None:
        self._say(text)

    def has_ended(self, owner: Owner) -> bool:
        return has_ended(owner)


class _Alarm(BaseException):
    """Not an Exception, which Ansible's ssh plugin would catch and try again."""


class SystemClock:
    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    @contextlib.contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        def ring(*_: object) -> None:
            raise _Alarm

        earlier = signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        except _Alarm:
            raise TimedOut(f"a step still runs after cudafloor_task_timeout, {seconds:g} s") from None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, earlier)


def has_ended(owner: Owner) -> bool:
    """Return False also where it cannot be known, as for another controller's."""
    return owner.controller == socket.gethostname() and _started(owner.pid) != owner.started


def this_origin() -> Origin:
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = str(os.getuid())
    return Origin(user, socket.gethostname(), time.time())


def this_run() -> Owner:
    """Actions run in a child of the playbook's process."""
    parent = multiprocessing.parent_process()
    pid = parent.pid if parent and parent.pid else os.getpid()
    return Owner(socket.gethostname(), pid, _started(pid))


def _started(pid: int) -> str:
    if not Path("/proc/self/stat").exists():
        command = ["env", "TZ=UTC", "LC_ALL=C", "ps", "-o", "lstart=", "-p", str(pid)]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if fields[0] == "Z" else fields[19]
