"""Matches the end of a failed workload's log against the error signatures, away from the discovery thread."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from typing import NamedTuple

from cudafloor.bundle.errors import Unreadable
from cudafloor.bundle.files.disk import DiskNode
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.files.node import Kind
from cudafloor.knowledge.error_signatures import error_in
from cudafloor.system import child
from cudafloor.system.clock import Clock
from cudafloor.workloads.logs.formats import text_since
from cudafloor.workloads.model.log_place import JournalLog, LogFile, LogPlace

MAX_BYTES = 64_000
_LAST_SECONDS = 300.0
"""An error that was printed longer than this before the end is not what ended it."""
_GIVE_UP_SECONDS = 15.0
_JOURNAL_DELAY_SECONDS = 0.3
"""journald may not yet have written what a process printed just before it died."""
_JOURNALCTLS = threading.BoundedSemaphore(2)


class LastWords(NamedTuple):
    """What the end of a log shows."""

    were_read: bool = False
    """False also for an empty log, since the workload then writes its errors elsewhere."""
    error: str | None = None
    """The name of the error signature that they match."""

    @property
    def allow_gpu_as_cause(self) -> bool:
        return not self.were_read or self.error is not None


NO_WORDS = LastWords()


class WorkloadLog:
    """The log of one start of a workload. Nothing is read from it until `last_words` is called."""

    def __init__(self, place: LogPlace, clock: Clock) -> None:
        self._place = place
        self._clock = clock
        self._file: DiskNode | None = None
        self._give_up_at: float | None = None
        self._result: LastWords | None = None

    def hold(self) -> None:
        """Keeps the present file readable, since `--rm` deletes it at the end. Call it again, as the log rotates."""
        if not isinstance(self._place, LogFile):
            return
        with contextlib.suppress(OSError):
            found = Index(DiskNode.root(self._place.host)).find(self._place.path)
            node = found.node if found else None
            if isinstance(node, DiskNode) and node.kind is Kind.FILE and self._place.owner in (0, node.owner):
                self._file = node.detached()

    def last_words(self, started: float, ended: float) -> LastWords | None:
        """Return None until they are known, and never wait. Call `hold` first. The times are Unix times."""
        if isinstance(self._place, LogFile) and not self._file:
            return NO_WORDS
        if self._give_up_at is None:
            self._give_up_at = self._clock.now() + _GIVE_UP_SECONDS
            since = max(started, ended - _LAST_SECONDS)
            try:
                threading.Thread(target=self._read, args=(since,), name="log", daemon=True).start()
            except RuntimeError:  # at a limit on processes, there is no thread
                return NO_WORDS
        if self._result is None and self._clock.now() >= self._give_up_at:
            return NO_WORDS
        return self._result

    def _read(self, since: float) -> None:
        result = NO_WORDS
        try:
            with contextlib.suppress(OSError, Unreadable):  # as in the exporter's own image, which has no journalctl
                text = self._text(since)
                result = LastWords(bool(text.strip()), error_in(text))
        finally:
            self._result = result

    def _text(self, since: float) -> str:
        if isinstance(self._place, JournalLog):
            return _journal_text(self._place, since)
        self.hold()  # it may have rotated since
        assert self._file
        with self._file.open() as blob:
            data = os.pread(blob.descriptor, MAX_BYTES, max(blob.size - MAX_BYTES, 0))
        return text_since(data, self._place.format, since)


def _journal_text(log: JournalLog, since: float) -> str:
    time.sleep(_JOURNAL_DELAY_SECONDS)
    command = ["journalctl", "--quiet", "--reverse", "--all", "--output=cat", f"--since=@{since:.6f}", *log.matches]
    with _JOURNALCTLS:
        journalctl = child.start_program(command)
        try:
            newest_first, _ = child.output_of(journalctl, _GIVE_UP_SECONDS, MAX_BYTES)
        finally:
            child.stop(journalctl)
    lines = newest_first.decode(errors="replace").split("\n")
    return "\n".join(filter(None, reversed(lines)))
