"""Turns starts and exits into a stable list of workloads: a crash loop is one entry under one name."""

from __future__ import annotations

import dataclasses
import fnmatch
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cudafloor.collect.observations import with_observations
from cudafloor.facts.host import Host
from cudafloor.facts.versions import DriverVersion
from cudafloor.facts.workload import REPEATED_FAILURES, Workload
from cudafloor.inputs.text import printable
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables import Tables
from cudafloor.verdict.judge import judge_workload
from cudafloor.verdict.scenario import restarted_on
from cudafloor.workloads.model.precedence import Succession, has_cuda, outdates
from cudafloor.workloads.model.sighting import Ending, Sighting

MAX_REMEMBERED = 1000
_WORKS_AFTER_SECONDS = 5.0
"""A start that runs this long with no fatal finding clears the earlier failures under its name."""
_HOLD_SECONDS = 60.0
"""A new start has not loaded its libraries yet, so the result from an earlier start is kept this long."""
_MAX_FAILURES = 10_000
_FAILURES = (Ending.FAILED, Ending.REFUSED)


class _Reading(NamedTuple):
    workload: Workload
    driver: DriverVersion | None
    """The driver that was loaded when it was read."""
    was_alive: bool


@dataclasses.dataclass(slots=True)
class _Entry:
    sighting: Sighting
    reading: _Reading
    last_driver: DriverVersion | None = None
    """The driver that was loaded at the last sighting."""
    weaker: tuple[_Reading, float] | None = None
    """A later reading with less evidence, and the time at which it will replace the current one."""
    failures: list[float] = dataclasses.field(default_factory=list)
    """The times at which starts definitely failed.

    These cause pages, so an exit with an unknown status is never included.
    """
    last_failure: tuple[float, float] | None = None
    """The latest failure, and its wall-clock time.

    Alerts treat a later time as a new failure, so it is computed once.
    """
    listed: Workload | None = None
    """As last listed, until something about it changes."""

    @property
    def changes_with_time(self) -> bool:
        return bool(self.failures or self.weaker or self.sighting.ending)

    def stands_against(self, sighting: Sighting, reading: _Reading) -> bool:
        """Whether to keep the current reading when a new one has less evidence, as when a dying container's files
        vanish.

        It is not kept against a reading that hit a limit of its own.
        """
        is_its_own = self.sighting.started == sighting.started and not self.weaker
        if self.sighting.content != sighting.content or (is_its_own and reading.workload.limit):
            return False
        return not outdates(reading.workload, self.reading.workload, Succession.SAME_NAME)


class Memory:
    """The node's workloads by name, including those that failed recently. Times are in seconds since boot."""

    def __init__(self, remember: float, ignored: Sequence[str], tables: Tables, booted: Callable[[], float]) -> None:
        self._remember = remember
        self._ignored = ignored
        self._tables = tables
        self._booted = booted
        self._entries: dict[tuple[str, str], _Entry] = {}
        self._host: Host | None = None
        self._contexts: frozenset[int] = frozenset()
        self._listed: tuple[Workload, ...] | None = None
        self.is_full = False

    @property
    def changes_with_time(self) -> bool:
        return any(entry.changes_with_time for entry in self._entries.values())

    def note(self, sighting: Sighting, host: Host, now: float) -> None:
        identity = sighting.identity
        if any(fnmatch.fnmatchcase(text or "", p) for p in self._ignored for text in (identity.name, identity.image)):
            return
        self._listed = None
        key = (identity.runtime, identity.name)
        entry = self._entries.get(key)
        failed_at = sighting.ended if sighting.ending in _FAILURES else None
        outlives_it = entry and entry.sighting.ending and not sighting.ending  # as an older process of a unit may
        if entry and sighting.started < entry.sighting.started and not outlives_it:  # a start that has a successor
            if sighting.anchor == entry.sighting.anchor and failed_at is not None:
                self._add_failure(entry, failed_at)
            return
        if entry and entry.sighting.anchor != sighting.anchor:  # another pod under the same name
            entry = None
        entry = self._entries[key] = self._updated(entry, sighting, host, now)
        if sighting.ending is None:
            return
        workload = entry.reading.workload
        if sighting.ending is Ending.WELL or not (workload.gpu_access or has_cuda(workload)):
            del self._entries[key]
        elif failed_at is not None:
            self._add_failure(entry, failed_at)
        elif not self._fails(self._workload(entry, host), host):
            del self._entries[key]

    def note_contexts(self, pids: frozenset[int]) -> None:
        """The processes that NVML lists as holding a CUDA context."""
        changed, self._contexts = pids ^ self._contexts, pids
        for entry in self._entries.values() if changed else ():
            if any(each.pid in changed for each in entry.sighting.processes or ()):
                self._changed(entry)

    def workloads(self, host: Host, now: float) -> tuple[Workload, ...]:
        """An unchanged entry returns the same object as before, so that it is not rendered again."""
        self._age(host, now)
        if host is not self._host:
            self._host = host
            for entry in self._entries.values():
                self._changed(entry)
        if self._listed is None:
            entries = [self._entries[key] for key in sorted(self._entries)]
            for entry in entries:
                if not entry.listed and entry.reading.workload.is_of_interest:
                    entry.listed = self._workload(entry, host)
            self._listed = tuple(entry.listed for entry in entries if entry.listed)
        return self._listed

    def _updated(self, entry: _Entry | None, sighting: Sighting, host: Host, now: float) -> _Entry:
        reading = self._reading(sighting, host)
        if not entry:
            entry = _Entry(sighting, reading)
            # A crash loop that we find in its runtime's records: it was restarted, and has failed again.
            if sighting.follows_unseen_start and sighting.ending in _FAILURES:
                self._add_failure(entry, sighting.started)
        elif entry.stands_against(sighting, reading):
            is_same_start = entry.sighting.started == sighting.started
            entry.weaker = (reading, entry.weaker[1] if entry.weaker and is_same_start else now + _HOLD_SECONDS)
        else:
            entry.reading, entry.weaker = reading, None
        entry.sighting, entry.last_driver = sighting, host.loaded_driver
        self._changed(entry)
        return entry

    def _add_failure(self, entry: _Entry, when: float) -> None:
        entry.failures = [*entry.failures[-_MAX_FAILURES:], when]
        if not entry.last_failure or when > entry.last_failure[0]:
            entry.last_failure = (when, self._booted() + when)
        self._changed(entry)

    def _changed(self, entry: _Entry) -> None:
        entry.listed = self._listed = None

    def _age(self, host: Host, now: float) -> None:
        """Applies everything that depends on the passing of time."""
        booted, since = self._booted(), now - self._remember
        for key, entry in [item for item in self._entries.items() if item[1].changes_with_time]:
            before = (len(entry.failures), entry.weaker is None, entry.last_failure)
            entry.failures = [when for when in entry.failures if when > since]
            if entry.last_failure and entry.last_failure[1] > booted + now + 1:  # the clock was stepped back
                entry.last_failure = (entry.last_failure[0], booted + entry.last_failure[0])
            if entry.sighting.ended is None:
                if entry.weaker and now >= entry.weaker[1]:
                    entry.reading, entry.weaker = entry.weaker[0], None
                if entry.failures and self._has_recovered(entry, host, now - entry.sighting.started):
                    entry.failures = []
            elif entry.sighting.ended <= since or (entry.sighting.anchor and not os.path.isdir(entry.sighting.anchor)):
                self._changed(self._entries.pop(key))
            if before != (len(entry.failures), entry.weaker is None, entry.last_failure):
                self._changed(entry)
        dead = sorted(
            (entry.sighting.ended, key) for key, entry in self._entries.items() if entry.sighting.ended is not None
        )
        self.is_full = len(dead) >= MAX_REMEMBERED
        for _, key in dead[:-MAX_REMEMBERED]:
            self._changed(self._entries.pop(key))

    def _has_recovered(self, entry: _Entry, host: Host, age: float) -> bool:
        """A fault that is fatal only after the workload has failed gets more time to appear, since vLLM is slow to
        load.
        """
        if age < _WORKS_AFTER_SECONDS:
            return False
        workload = self._workload(entry, host)
        return not self._fails(
            replace(workload, recent_failures=0 if age >= _HOLD_SECONDS else REPEATED_FAILURES), host
        )

    def _fails(self, workload: Workload, host: Host) -> bool:
        return bool(judge_workload(workload, host, self._tables).fatal)

    def _reading(self, sighting: Sighting, host: Host) -> _Reading:
        workload = sighting.reading
        if workload.require and workload.require.enforced and sighting.seen_alive:
            findings = judge_workload(workload, host, self._tables).findings
            # It started anyway, so the host's `disable-require` is set.
            if any(finding.reason is Reason.REQUIRE_UNMET for finding in findings):
                workload = replace(workload, require=replace(workload.require, enforced=False))
        return _Reading(workload, host.loaded_driver, sighting.seen_alive)

    def _workload(self, entry: _Entry, host: Host) -> Workload:
        sighting = entry.sighting
        by_minor = {gpu.minor: gpu.id for gpu in host.gpus or ()}
        given = [by_minor.get(minor) for minor in sighting.minors]
        labels = {key: printable(value) for key, value in sighting.identity._asdict().items() if value}
        workload = replace(
            entry.reading.workload,
            **labels,
            gpus=tuple(filter(None, given)) if given and all(given) else None,
            running=sighting.ending is None,
            refused=sighting.ending is Ending.REFUSED,
            recent_failures=len(entry.failures),
            last_failure=round(entry.last_failure[1], 3) if entry.failures and entry.last_failure else None,
        )
        is_same_driver = entry.reading.driver == host.loaded_driver
        if not (entry.reading.was_alive and is_same_driver):
            workload = restarted_on(host, workload, self._tables)
        # How a start ended under another driver, or before this boot, says nothing of the next one.
        if sighting.ended is not None and (entry.last_driver != host.loaded_driver or sighting.ended < 0):
            return workload.without_observations()
        return with_observations(workload, entry.reading.workload, sighting, host, self._contexts)
