"""One reader child, as the exporter sees it."""

from __future__ import annotations

import select
import socket
import time
from collections.abc import Hashable

from cudafloor.collect import wire
from cudafloor.knowledge.tables import Tables
from cudafloor.system import child
from cudafloor.system.processes import cpu_time, wants_processor
from cudafloor.workloads.model.reading import Request

_MAX_ATTEMPTS_TO_STOP = 60


class ReaderProcess:
    """A running reader child, and the socket to it."""

    def __init__(self, cache: dict[Hashable, bytes], tables: Tables, timeout: float) -> None:
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(timeout)
        self.readings = 0
        with theirs:
            descriptor = theirs.fileno()
            self.process = child.start_module("cudafloor.collect.reader_child", str(descriptor), pass_fds=[descriptor])
        self._first_message: object = (cache, tables)
        self._cpu_time = 0
        self._checked_at = time.monotonic()
        self.seconds_busy = 0.0
        """How long it has computed or waited for a file, as of `account`. Waiting for a processor does not count."""
        self.seconds_blocked = 0.0
        """How long it has neither computed nor waited for a processor. A slow reader does, and a hung one does not."""

    def greet(self) -> None:
        """Call this once it answers for the first time, which says that it has started."""
        wire.receive(self.channel)
        wire.send(self.channel, self._first_message)
        self._first_message = None

    def ask(self, request: Request) -> None:
        """The child gets the root alone. It may become unkillable, and a namespace would pin every volume in it."""
        self.readings += 1
        self._cpu_time, self._checked_at = cpu_time(self.process.pid) or 0, time.monotonic()
        self.seconds_busy = self.seconds_blocked = 0.0
        wire.send(self.channel, request._replace(held=None), [request.held.root] if request.held else [])

    def answers_within(self, seconds: float) -> bool:
        poller = select.poll()
        poller.register(self.channel, select.POLLIN)
        return bool(poller.poll(max(seconds, 0) * 1000))

    def account(self) -> None:
        """Brings `seconds_busy` and `seconds_blocked` up to date."""
        now, used = time.monotonic(), cpu_time(self.process.pid) or self._cpu_time
        elapsed, computed = now - self._checked_at, (used - self._cpu_time) / 1e9
        is_runnable = wants_processor(self.process.pid)
        self.seconds_busy += computed if is_runnable else elapsed
        self.seconds_blocked = 0.0 if is_runnable or computed else self.seconds_blocked + elapsed
        self._checked_at, self._cpu_time = now, used

    def stop(self) -> bool:
        """Return False if it is stuck in the kernel. One that only waits for a processor is given more time."""
        self.channel.close()
        for _ in range(_MAX_ATTEMPTS_TO_STOP):
            if child.stop(self.process) or not wants_processor(self.process.pid):
                break
        return self.process.poll() is not None
