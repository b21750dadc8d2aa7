"""One reader child, as the exporter sees it."""

from __future__ import annotations

import select
import socket
import time
from collections.abc import Hashable

from cudafloor.collect import wire
from cudafloor.knowledge.tables import Tables
from cudafloor.system import child
from cudafloor.system.processes import cpu_time
from cudafloor.workloads.model.reading import Request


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
        self._cpu_time: int | None = None
        self._progressed_at = time.monotonic()

    def ask(self, request: Request) -> None:
        """The child gets the root alone. It may become unkillable, and a namespace would pin every volume in it."""
        if self._first_message is not None:
            wire.send(self.channel, self._first_message)
        self._first_message = None
        self.readings += 1
        wire.send(self.channel, request._replace(held=None), [request.held.root] if request.held else [])

    def answers_within(self, seconds: float) -> bool:
        poller = select.poll()
        poller.register(self.channel, select.POLLIN)
        return bool(poller.poll(max(seconds, 0) * 1000))

    def seconds_without_progress(self) -> float:
        """How long it has used no CPU, as seen by calls of this method.

        A slow reader still uses some, and a hung one does not.
        """
        if (used := cpu_time(self.process.pid)) != self._cpu_time:
            self._cpu_time, self._progressed_at = used, time.monotonic()
        return time.monotonic() - self._progressed_at

    def stop(self) -> bool:
        self.channel.close()
        return child.stop(self.process)
