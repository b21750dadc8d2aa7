"""The reader children: started when there is work, gone when there is none, and replaced when one hangs."""

from __future__ import annotations

import collections
import contextlib
import functools
import pickle
import subprocess
import threading
import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

from cudafloor.collect import wire
from cudafloor.collect.reader_process import ReaderProcess
from cudafloor.facts.workload import Workload
from cudafloor.knowledge.tables import Tables, builtin_tables
from cudafloor.system import child
from cudafloor.workloads.model.reading import Reply, Request

_MAX_READERS = 8
_MAX_STUCK, _MAX_STUCK_WITH_MEMORY = 256, 8
"""Readers that cannot be killed. With this many, no more are started."""
_MAX_BROKEN = 3
_SLOW_SECONDS = 0.5
"""After it has been busy for this long, other workloads no longer wait behind it. Waiting for a processor does not
count, since more readers would only take each other's share."""
_OVERDUE_SECONDS = 3.0
"""After this, it is published as "not known" while the reading goes on."""
_IDLE_SECONDS = 3.0
_PROBE_SECONDS = 10.0
"""While readers are failing and there is no work, one is tested this often."""
_PROBE_OWNER = object()
_READINGS_PER_CHILD = 300
_MAX_GIVEN_UP = 1000
_MAX_CACHE_BYTES = 2 << 20


class _Job(NamedTuple):
    owner: Hashable
    request: Request
    on_reply: Callable[[Reply], None]


class _Stuck(NamedTuple):
    owner: Hashable
    process: subprocess.Popen[bytes]
    has_memory: bool


class Readers:
    """A queue of readings, and the threads that each keep one child busy with them."""

    def __init__(self, timeout: float, tables: Tables | None = None) -> None:
        self._timeout = timeout
        self._tables = tables or builtin_tables()
        self._condition = threading.Condition()
        self._jobs: collections.deque[_Job] = collections.deque()
        self._retries: collections.deque[_Job] = collections.deque()
        """Requests from owners whose last reading was abandoned. They wait behind the others."""
        self._given_up: dict[Hashable, None] = {}
        self._workers = 0
        self._slow_workers = 0
        self._children: set[ReaderProcess] = set()
        self._stuck: list[_Stuck] = []
        self._broken_for: set[Hashable] = set()
        """The owners for which a reader has failed, since a reader last worked."""
        # The children are short-lived, so their cache is kept here, as opaque bytes.
        self._cache: dict[Hashable, bytes] = {}
        self._cache_bytes = 0
        self._is_closed = False

    def submit(self, owner: Hashable, request: Request, on_reply: Callable[[Reply], None]) -> None:
        with self._condition:
            (self._retries if owner in self._given_up else self._jobs).append(_Job(owner, request, on_reply))
            self._staff()
            self._condition.notify()

    def close(self) -> None:
        self._is_closed = True
        for reader in list(self._children):
            reader.process.terminate()  # never SIGKILL first, which leaves a stuck one its descriptors

    def count_stuck(self) -> int:
        """The readers that were killed and are still there, waiting on a filesystem."""
        with self._condition:
            self._stuck = [each for each in self._stuck if each.process.poll() is None]
            return len(self._stuck)

    def _staff(self) -> None:
        if (self._jobs or self._retries) and self._workers == self._slow_workers < _MAX_READERS:
            threading.Thread(target=self._work, name="reader", daemon=True).start()
            self._workers += 1  # only now: at a limit on processes, there is no thread

    def _next_job(self) -> _Job | None:
        with self._condition:
            is_broken = len(self._broken_for) >= _MAX_BROKEN
            patience = _PROBE_SECONDS if is_broken else _IDLE_SECONDS
            if self._condition.wait_for(lambda: self._jobs or self._retries, patience):
                return (self._jobs or self._retries).popleft()
            if is_broken and not self._is_closed:
                return _Job(_PROBE_OWNER, Request(()), lambda _: None)
            self._workers -= 1
            return None

    def _work(self) -> None:
        reader: ReaderProcess | None = None
        while job := self._next_job():
            if self._is_exhausted() or any(each.owner == job.owner for each in self._stuck):
                job.request.release()
                job.on_reply(_failure("an earlier read of its files is still hanging", "read_time"))
                continue
            failure = _failure("reading its files timed out", "read_time")
            try:
                reader = reader or self._start()
                reply = self._read(reader, job)
            except Exception as error:
                reply, has_died = None, isinstance(error, OSError | EOFError)
                failure = _failure(
                    "its reader process died" if has_died else "its reader process sent an invalid reply"
                )
                if len(self._broken_for) < _MAX_BROKEN:
                    self._broken_for.add(job.owner)
            else:
                self._broken_for.clear()
                self._note(job.owner, was_given_up=reply is None)
            # Before the reply, which may bring the owner's next request: that must find out if this one is stuck.
            if reader and (reply is None or reader.readings >= _READINGS_PER_CHILD):
                self._retire(reader, job.owner)
                reader = None
            job.request.release()
            job.on_reply(reply or failure)
        if reader:
            self._retire(reader, None)

    def _note(self, owner: Hashable, was_given_up: bool) -> None:
        with self._condition:
            self._given_up.pop(owner, None)
            if was_given_up:
                self._given_up[owner] = None
            if len(self._given_up) > _MAX_GIVEN_UP:
                del self._given_up[next(iter(self._given_up))]

    def _start(self) -> ReaderProcess:
        with self._condition:
            cache = dict(self._cache)
        reader = ReaderProcess(cache, self._tables, self._timeout)
        self._children.add(reader)
        return reader

    def _retire(self, reader: ReaderProcess, owner: Hashable) -> None:
        self._children.discard(reader)
        if not reader.stop():
            stuck = _Stuck(owner, reader.process, has_memory=not child.free_memory(reader.process))
            with self._condition:
                self._stuck.append(stuck)

    def trouble(self) -> str | None:
        if self._is_exhausted():
            return "too many reads are hanging in a filesystem, and cannot be stopped"
        if len(self._broken_for) >= _MAX_BROKEN:  # a child runs the code that is on disk now
            return "its reader processes die or send invalid replies: if cudafloor was upgraded, restart it"
        return None

    def _is_exhausted(self) -> bool:
        count = self.count_stuck()
        return count >= _MAX_STUCK or sum(each.has_memory for each in self._stuck) >= _MAX_STUCK_WITH_MEMORY

    def _read(self, reader: ReaderProcess, job: _Job) -> Reply | None:
        if not reader.readings:
            if not self._wait(reader, job):
                return None
            reader.greet()
        reader.ask(job.request)
        if not self._wait(reader, job):
            return None
        (reply, learned), _ = wire.receive(reader.channel)
        self._keep(learned)
        return _unpickled(reply)

    def _wait(self, reader: ReaderProcess, job: _Job) -> bool:
        """Return whether it has answered, or False once it is given up."""
        began, is_slow, is_overdue = time.monotonic(), False, False
        try:
            while not reader.answers_within(_SLOW_SECONDS):
                reader.account()
                if not is_slow and reader.seconds_busy >= _SLOW_SECONDS:
                    is_slow = True
                    self._count_slow(1)
                if not is_overdue and time.monotonic() - began >= _OVERDUE_SECONDS:
                    is_overdue = True
                    job.on_reply(Reply(Workload(error="its files are slow to read"), final=False))
                if self._is_to_be_given_up(reader, job.request):
                    return False
            return True
        finally:
            if is_slow:
                self._count_slow(-1)

    def _count_slow(self, change: int) -> None:
        with self._condition, contextlib.suppress(RuntimeError):  # no thread can be started, so the others wait
            self._slow_workers += change
            self._staff()

    def _is_to_be_given_up(self, reader: ReaderProcess, request: Request) -> bool:
        if reader.seconds_blocked >= _OVERDUE_SECONDS and request.is_of_the_dead():
            return True  # it would keep its volumes in use for no reason
        # One dead file server can hang many workloads. They yield to a workload that has not been tried.
        is_in_the_way = self._jobs and self._slow_workers == _MAX_READERS
        return reader.seconds_busy >= (min(_OVERDUE_SECONDS, self._timeout) if is_in_the_way else self._timeout)

    def _keep(self, learned: dict[Hashable, bytes]) -> None:
        with self._condition:
            for key, facts in learned.items():
                if key not in self._cache:
                    self._cache[key] = facts
                    self._cache_bytes += _cost(facts)
            while self._cache_bytes > _MAX_CACHE_BYTES:
                self._cache_bytes -= _cost(self._cache.pop(next(iter(self._cache))))


@functools.lru_cache(maxsize=32)
def _unpickled(data: bytes) -> Reply:
    """The containers of one image share one copy of what was read."""
    reply: Reply = pickle.loads(data)
    return reply


def _cost(facts: bytes) -> int:
    return len(facts) + 500  # with its key


def _failure(why: str, limit: str | None = None) -> Reply:
    return Reply(Workload(error=why, limit=limit))
