"""Virtual time, in which the workers of a playbook take turns. The same seed gives the same order of events."""

import contextlib
import heapq
import itertools

from greenlet import getcurrent, greenlet

_LONGEST_RUN_SECONDS = 60 * 86400
_NO_LIMIT = contextlib.nullcontext()


class CtrlC(BaseException):
    pass


class VirtualClock:
    """The port `RunClock`. Like a busy controller's, its sleeps last for at least `shortest_sleep`."""

    def __init__(self, shortest_sleep):
        self.time, self._shortest_sleep = 1.8e9, shortest_sleep
        self._sleepers, self._order, self._main = [], itertools.count(), None

    def now(self):
        return self.time

    monotonic = now

    def time_limit(self, seconds):
        return _NO_LIMIT

    def sleep(self, seconds):
        self.spend(max(seconds, self._shortest_sleep))

    def spend(self, seconds):
        if self._main is None:
            self.time += seconds
            return
        heapq.heappush(self._sleepers, (self.time + seconds, next(self._order), getcurrent()))
        self._main.switch()

    def run(self, workers):
        """Run the functions side by side. An exception in one ends them all, as Ctrl-C does."""
        self._main, deadline = getcurrent(), self.time + _LONGEST_RUN_SECONDS
        self._sleepers = [(self.time, next(self._order), greenlet(worker)) for worker in workers]
        try:
            while self._sleepers:
                self.time, _, worker = heapq.heappop(self._sleepers)
                assert self.time < deadline, "the run never ends"
                worker.switch()
        finally:
            self._main = None
            for _, _, worker in self._sleepers:
                worker.throw()
