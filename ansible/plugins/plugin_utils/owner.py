"""Which `ansible-playbook` a claim on a node belongs to, and whether that still runs."""

from __future__ import annotations

import multiprocessing
import os
import socket
from pathlib import Path

import msgspec

from ..module_utils.programs import attempt


class Owner(msgspec.Struct, frozen=True):
    controller: str
    pid: int
    started: str
    """Tells it from a later process with the same id."""

    @property
    def is_dead(self) -> bool:
        """False also where it cannot be told, as for another controller's."""
        return self.controller == socket.gethostname() and _started(self.pid) != self.started


def this_run() -> Owner:
    """Actions run in a child of the playbook's process."""
    parent = multiprocessing.parent_process()
    pid = parent.pid if parent and parent.pid else os.getpid()
    return Owner(socket.gethostname(), pid, _started(pid))


def _started(pid: int) -> str:
    if not Path("/proc/self/stat").exists():
        return attempt("env", "TZ=UTC", "ps", "-o", "lstart=", "-p", str(pid)).stdout.strip()
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if fields[0] == "Z" else fields[19]
