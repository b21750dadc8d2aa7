"""Counts the runs of one image that fail for one reason under ever new names, as those of a Job do."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from cudafloor.collect.entry import Failure, WorkloadEntry
from cudafloor.facts.workload import REPEATED_FAILURES

MAX_LISTED = 10
_MAX_COUNTED = 10_000


class RunCount(NamedTuple):
    """How many runs have failed recently, and the Unix time at which the last one did."""

    runs: int = 0
    last: float | None = None


class _Run(NamedTuple):
    time: float
    date: float


class _Series:
    """The failed runs of one kind."""

    def __init__(self) -> None:
        self.runs: list[_Run] = []
        self.listed: list[WorkloadEntry] = []
        """Oldest first. The first one stands for them all."""


class FailedRuns:
    """Decides which runs are listed, and which one carries the count. Times are in seconds since boot."""

    def __init__(self) -> None:
        self._series: dict[Hashable, _Series] = {}
        self._members: dict[WorkloadEntry, tuple[_Series, _Run]] = {}

    def __bool__(self) -> bool:
        return bool(self._series)

    def add(self, entry: WorkloadEntry, kind: Hashable, failure: Failure) -> None:
        series, run = self._series.setdefault(kind, _Series()), _Run(failure.time, failure.date)
        series.runs = [*series.runs[1 - _MAX_COUNTED :], run]
        if len(series.listed) < MAX_LISTED:
            series.listed.append(entry)
        self._members[entry] = (series, run)

    def remove(self, entry: WorkloadEntry, is_still_counted: bool) -> None:
        """A name that starts again is no longer counted here: it has a count of its own."""
        if member := self._members.pop(entry, None):
            series, run = member
            if entry in series.listed:
                series.listed.remove(entry)
            if not is_still_counted and run in series.runs:
                series.runs.remove(run)

    def forget_before(self, time: float) -> None:
        for series in self._series.values():
            series.runs = [run for run in series.runs if run.time > time]
        self._series = {kind: series for kind, series in self._series.items() if series.runs or series.listed}

    def is_unlisted(self, entry: WorkloadEntry) -> bool:
        return entry in self._members and entry not in self._members[entry][0].listed

    def counts(self) -> Iterator[tuple[WorkloadEntry, RunCount]]:
        """Yield each entry that stands for two or more runs. It must be kept for as long as it does."""
        for series in self._series.values():
            if series.listed and len(series.runs) >= REPEATED_FAILURES:
                yield series.listed[0], RunCount(len(series.runs), round(max(series.runs).date, 3))
