"""Runs in a child: reads workloads' files, so that a hung mount or a slow read never touches a scrape.

A read on a hung FUSE mount cannot be killed, and its process keeps every descriptor for ever, which would pin healthy
volumes. So one thread reads, and the main thread stays free to close them all before the process ends.
"""

from __future__ import annotations

import fcntl
import gc
import os
import pickle
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

from cudafloor.collect import wire
from cudafloor.collect.root_contents import read

_MAX_FACT_BYTES = 16 << 10
"""A larger fact is not worth the exporter's memory."""


def main(descriptor: int) -> None:
    channel = socket.socket(fileno=descriptor)
    channel.setblocking(True)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, _leave)
    threading.Thread(target=_answer_requests, args=(channel,), daemon=True).start()
    hang_up = select.poll()
    hang_up.register(channel, select.POLLRDHUP)
    hang_up.poll()
    _leave()


def _answer_requests(channel: socket.socket) -> None:
    try:
        wire.send(channel, None)
        (known, tables), _ = wire.receive(channel)
        cache: dict[Any, Any] = {key: pickle.loads(facts) for key, facts in known.items()}
        while True:
            gc.freeze()  # so that a collection goes through one reading's objects, and no others
            request, descriptors = wire.receive(channel)
            size = len(cache)
            reply = read(request, cache, tables, *descriptors)
            for root in descriptors:
                os.close(root)
            gc.collect()  # the reading's objects form cycles, and an open directory among them makes umount fail
            learned = ((key, pickle.dumps(cache[key])) for key in list(cache)[size:])
            wire.send(
                channel, (pickle.dumps(reply), {key: facts for key, facts in learned if len(facts) <= _MAX_FACT_BYTES})
            )
    finally:
        _leave()


def _leave(*_: object) -> NoReturn:
    try:
        descriptors = [int(name) for name in os.listdir("/proc/self/fd")]
        # Closing an open file waits for its filesystem, which may be the one that hangs. Closing a path never does.
        for descriptor in sorted(descriptors, key=_is_path, reverse=True):
            with suppress(OSError):
                os.close(descriptor)
    finally:
        os._exit(0)


def _is_path(descriptor: int) -> bool:
    try:
        return bool(fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_PATH)
    except OSError:
        return False


if __name__ == "__main__":
    main(int(sys.argv[1]))
