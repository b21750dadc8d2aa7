"""Notices when directories change. A child process asks for their times, since a volume's filesystem may hang."""

from __future__ import annotations

import dataclasses
import functools
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable, Sequence

from cudafloor.system import child

_DEADLINE_SECONDS = 20.0
_MAX_STUCK = 8
# For each line of paths, one line with their newest change and a hash of them all. It imports nothing, to start fast.
_SCRIPT = r"""
import posix, sys
def stamp(path):
    try:
        status = posix.stat(path)
    except OSError:
        return 0, 0
    return status.st_ctime_ns, status.st_ino
for line in open(int(sys.argv[1]), "rb").read().split(b"\0\0"):
    stamps = tuple(map(stamp, line.split(b"\0")))
    posix.write(1, b"%d %d\n" % (max(stamps)[0], hash(stamps)))
"""


@dataclasses.dataclass(slots=True)
class _Watch:
    root: str
    directories: Sequence[str]
    since: float
    on_change: Callable[[], None]
    stamp: bytes | None = None

    def has_changed(self, line: bytes) -> bool:
        newest, stamp = line.split()
        before, self.stamp = self.stamp, stamp
        return stamp != before if before else int(newest) / 1e9 > self.since


class DirectoryPoller:
    """Polls the directories of many owners in one go. Its methods belong to the discovery thread."""

    def __init__(self, deliver: Callable[[Callable[[], None]], None]) -> None:
        """`deliver` runs a function on the discovery thread."""
        self._deliver = deliver
        self._watches: dict[Hashable, _Watch] = {}
        self._stuck: dict[Hashable, subprocess.Popen[bytes]] = {}
        self._thread: threading.Thread | None = None

    def watch(
        self, owner: Hashable, root: str, directories: Sequence[str], since: float, on_change: Callable[[], None]
    ) -> None:
        """Reports any change of these directories below `root` after that Unix time. It replaces the owner's others."""
        self._watches[owner] = _Watch(root, directories, since, on_change)

    def forget(self, owner: Hashable) -> None:
        self._watches.pop(owner, None)

    def poll(self) -> None:
        if self._thread and self._thread.is_alive():
            return
        self._stuck = {owner: process for owner, process in self._stuck.items() if process.poll() is None}
        watches = {owner: watch for owner, watch in self._watches.items() if owner not in self._stuck}
        if watches and len(self._stuck) < _MAX_STUCK:
            self._thread = threading.Thread(target=self._ask, args=(watches,), name="directories", daemon=True)
            self._thread.start()

    def _ask(self, watches: dict[Hashable, _Watch]) -> None:
        lines = ("\0".join(watch.root + path for path in watch.directories) for watch in watches.values())
        with open(os.memfd_create("directories"), "w+b") as paths:
            paths.write(os.fsencode("\0\0".join(lines)))
            paths.seek(0)
            command = [sys.executable, "-S", "-I", "-c", _SCRIPT, str(paths.fileno())]
            process = child.start_program(command, pass_fds=[paths.fileno()])
        answers = child.output_of(process, _DEADLINE_SECONDS)[0].splitlines()
        child.stop(process)
        self._deliver(functools.partial(self._take, watches, answers, process))

    def _take(self, watches: dict[Hashable, _Watch], answers: list[bytes], process: subprocess.Popen[bytes]) -> None:
        for watch, answer in zip(watches.values(), answers, strict=False):
            if watch.has_changed(answer):
                watch.on_change()
        for owner in list(watches)[len(answers) :][:1]:  # it hangs, so it goes last or is left out
            self._stuck[owner] = process
            if owner in self._watches:
                self._watches[owner] = self._watches.pop(owner)
