"""Whether one scrape shows a node healthy on the wanted driver."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from cudafloor.checks.finding import Finding
from cudafloor.decisions.evidence import Scrape
from cudafloor.decisions.report import NodePlan, Problem
from cudafloor.facts.host import Host
from cudafloor.facts.versions import DriverVersion
from cudafloor.facts.workload import Workload
from cudafloor.inputs.text import printable
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables import Tables
from cudafloor.metrics.stored_card import Contents, Incomplete, StoredWorkload
from cudafloor.verdict.driver_change import DriverChange
from cudafloor.verdict.judge import judge_frame, judge_host, judge_workload
from cudafloor.verdict.policy import IgnoreRule, Policy
from cudafloor.verdict.scenario import restarted_on
from cudafloor.verdict.wording import words_of

_DRIVER_REASONS = tuple(map(str, (Reason.WRONG_DRIVER, Reason.DRIVER_MISSING, Reason.DRIVER_MISMATCH)))
_MUST_CHECK = frozenset([Link.GPU, Link.FABRIC, Link.WORKLOADS])
_GPUS_ARE_COUNTED_HERE = IgnoreRule(str(GapCause.NO_GPU_FOUND))


class Wanted(NamedTuple):
    driver: DriverVersion
    gpus: int | None = None
    baseline: NodePlan | None = None
    scrapes: int = 3


class Fitness(NamedTuple):
    """Healthy if it has neither problems nor a doubt."""

    problems: tuple[Problem, ...] = ()
    doubt: str | None = None
    host: Host | None = None

    @property
    def is_healthy(self) -> bool:
        return not self.problems and not self.doubt


class Examiner:
    def __init__(self, wanted: Wanted, contents: Contents, tables: Tables, today: datetime.date) -> None:
        self._wanted, self._contents, self._tables, self._today = wanted, contents, tables, today
        baseline = wanted.baseline
        expected = (*baseline.failing_now, *baseline.still_failing, *baseline.waived) if baseline else ()
        excused = (IgnoreRule(entry.reason, image=entry.image) for entry in expected if entry.image)
        self._policy = Policy(_MUST_CHECK, (_GPUS_ARE_COUNTED_HERE, *excused))
        self._problems: dict[tuple[str, frozenset[StoredWorkload]], tuple[Problem, ...]] = {}

    def fitness(self, scrape: Scrape, since: float) -> Fitness:
        if not scrape.host:
            return Fitness(doubt="its exporter has no current data" if scrape.working else "its last scrape failed")
        try:
            self._contents.check(scrape.host, scrape.running)
        except Incomplete as error:
            return Fitness(doubt=str(error))
        frame = self._contents.host(scrape.host)
        host, case = frame.host, (scrape.host.hash, frozenset(scrape.running))
        if case not in self._problems:
            of_host = (Problem(f.name, None, printable(words_of(f).message)) for f in self._host_faults(host))
            self._problems[case] = _distinct((*of_host, *self._workload_problems(host, sorted(scrape.running))))
        problems = self._problems[case]
        working = [name for name, works in scrape.working.items() if works]
        if not working or set(scrape.collected) - set(scrape.working):
            return Fitness(doubt="no metric shows that its collectors are working", host=host)
        if late := [name for name in working if scrape.collected.get(name, since) <= since]:
            # NVML is queried rarely, and does not decide which driver is loaded.
            is_told = late == ["nvml"] and "driver" in working
            certain = tuple(problem for problem in problems if is_told and problem.reason in _DRIVER_REASONS)
            doubt = f"the data of its collector {', '.join(late)} is from before --since, or its clock is behind"
            return Fitness(certain, doubt, host)
        failed = sorted({*host.errors, *scrape.working.keys() - working})
        verdict = judge_frame(replace(frame, host=replace(host, errors=tuple(failed))), self._tables, self._today)
        return Fitness(problems, next((words_of(gap).message for gap in self._policy.doubts(verdict)), None), host)

    def regressions(self, host: Host, departed: Iterable[StoredWorkload]) -> tuple[Problem, ...]:
        """The problems of workloads that started and have already exited.

        These are a broken path to the GPU, or any fault of a workload that the baseline's driver would run. Raises
        Incomplete.
        """
        back = self._way_back(host)
        if not back or back.after.driver == host.driver:
            return ()
        problems: list[Problem] = []
        for stored in departed:
            bundle = self._contents.bundle(stored.hash)
            started = replace(
                restarted_on(host, bundle, self._tables),
                path_to_gpu=bundle.path_to_gpu,  # as seen on this node, since the change
                gpu_in_use=bundle.gpu_in_use,
                predicted=bundle.predicted,
            )
            faults = judge_workload(started, host, self._tables).fatal
            if back.verdict_after(bundle).fatal:
                faults = [fault for fault in faults if not fault.reason.row.predictable]
            problems += self._unexcused(stored, bundle, faults)
        return _distinct(problems)

    def _way_back(self, host: Host) -> DriverChange | None:
        old_driver = self._wanted.baseline and self._wanted.baseline.driver
        return DriverChange(host, old_driver, self._tables) if old_driver else None

    def _host_faults(self, host: Host) -> Iterator[Finding]:
        """The baseline does not excuse any of them."""
        wanted, baseline, loaded = self._wanted.driver, self._wanted.baseline, host.loaded_driver
        if host.driver is not UNSET and not (
            loaded and (wanted.could_be(loaded) if wanted.is_bare else wanted == loaded)
        ):
            yield Finding.of(Reason.WRONG_DRIVER, needed=wanted, present=loaded)
        gpus = (baseline.gpus or None) if baseline and self._wanted.gpus is None else self._wanted.gpus
        if host.usable_gpus is not None and host.usable_gpus < (1 if gpus is None else gpus):
            yield Finding.of(Reason.GPU_MISSING, "unusable", needed=gpus, present=host.usable_gpus)
        if baseline and baseline.fabric_manager and host.fabric_manager and host.fabric_manager.required is False:
            yield Finding.of(Reason.FABRIC_NOT_READY, "switches_gone")
        yield from judge_host(host, self._tables, self._today).fatal

    def _workload_problems(self, host: Host, workloads: Iterable[StoredWorkload]) -> Iterator[Problem]:
        """A fault that would also occur on the baseline's driver is the tenant's own.

        A fault in the path to the GPU never is.
        """
        back = self._way_back(host)
        for stored in workloads:
            bundle = self._contents.bundle(stored.hash)
            faults = judge_workload(replace(bundle, logged_error=None), host, self._tables).fatal
            own = {(f.reason, f.package) for f in back.verdict_after(bundle).fatal} if back and faults else set()
            yield from self._unexcused(stored, bundle, (f for f in faults if (f.reason, f.package) not in own))

    def _unexcused(self, stored: StoredWorkload, bundle: Workload, faults: Iterable[Finding]) -> Iterator[Problem]:
        image = stored.image_of(bundle)
        for fault in faults:
            if not self._policy.ignores(fault, image):
                yield Problem(fault.name, image, printable(f"{stored.name}: {words_of(fault).message}"))


def _distinct(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    first: dict[tuple[str | None, str], Problem] = {}
    for problem in problems:
        first.setdefault((problem.image, problem.reason), problem)
    return tuple(first.values())
