"""What a change of driver does to one host and its workloads. `plan`, `gate` and the exporter all ask here."""

from __future__ import annotations

import datetime
import enum
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from cudafloor.checks.finding import Finding, Result
from cudafloor.checks.host.gpus import refusal
from cudafloor.checks.situation import given_gpus
from cudafloor.facts.host import Host
from cudafloor.facts.versions import DriverVersion
from cudafloor.facts.workload import Workload
from cudafloor.knowledge.gap_causes import GapCause
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.tables import Tables
from cudafloor.verdict.judge import judge_host, judge_workload
from cudafloor.verdict.model import Verdict
from cudafloor.verdict.policy import USUAL, IgnoreRule, Policy
from cudafloor.verdict.scenario import Scenario, restarted_on
from cudafloor.verdict.status import Status

Kind = Literal["breaks", "mended", "not_known", "risks", "failing_now", "still_failing"]
"""The lists of a node's plan."""
Judge = Callable[[Workload, Host, Tables], Verdict]
_WITHOUT_CRASHES = Policy(ignored=(IgnoreRule(str(GapCause.CRASHED)),))
"""A crash with no known cause says nothing of the node."""


class Effect(NamedTuple):
    """What the change does to a host or a workload."""

    now: Status
    after: Status
    results: tuple[tuple[Kind, Result], ...]


class Fate(enum.Enum):
    """The effect on a workload, in one word."""

    NO_WORSE = enum.auto()
    """It would work, or it has no GPU, or it fails already."""
    BREAKS = enum.auto()
    UNKNOWN = enum.auto()


class DriverChange:
    """A host's move to another driver."""

    def __init__(self, host: Host, driver: DriverVersion, tables: Tables, judge: Judge = judge_workload) -> None:
        """`judge` may remember verdicts, since hosts that differ only in their driver are the same afterwards."""
        self._judge = judge
        self.before = host
        self.after = Scenario(driver).host_after(host, tables)
        self._tables = tables

    def on_host(self, today: datetime.date) -> Effect:
        now, after = (judge_host(host, self._tables, today) for host in (self.before, self.after))
        before, then = now.first_of_each_reason(Severity.FATAL), after.first_of_each_reason(Severity.FATAL)
        results: list[tuple[Kind, Result]] = [("failing_now", finding) for finding in before.values()]
        results += [("mended", finding) for reason, finding in before.items() if reason not in then]
        results += [("still_failing" if reason in before else "breaks", finding) for reason, finding in then.items()]
        results += [("risks", finding) for finding in _new_risks(now, after)]
        return Effect(USUAL.status(now), USUAL.status(after), tuple(results))

    def on_workload(self, workload: Workload, now: Verdict) -> Effect:
        """`now` is the verdict on the workload on the host as it is."""
        # A fault that only this start shows, in its path to the GPU or in its log, must not hide what the driver
        # would break.
        unobserved = workload.without_observations()
        predicted = now if unobserved is workload else judge_workload(unobserved, self.before, self._tables)
        after = self.verdict_after(workload)
        before, then = predicted.first_of_each_reason(Severity.FATAL), after.first_of_each_reason(Severity.FATAL)
        results: list[tuple[Kind, Result]] = []
        results += [("failing_now", finding) for finding in now.first_of_each_reason(Severity.FATAL).values()]
        doubts = {gap.cause: gap for gap in reversed(USUAL.doubts(after))}
        if then:
            results += [("still_failing" if before else "breaks", finding) for finding in then.values()]
        elif not doubts:
            results += [("mended", finding) for finding in before.values()]
        elif workload.gpu_access:
            results += [("not_known", gap) for gap in doubts.values()]
        if workload.gpu_access:
            results += [("risks", finding) for finding in _new_risks(predicted, after)]
        return Effect(_WITHOUT_CRASHES.counted(now), USUAL.status(after), tuple(results))

    def on_new_start(self, workload: Workload) -> Effect:
        """For a workload that is not on this host now."""
        restarted = restarted_on(self.before, workload, self._tables)
        return self.on_workload(restarted, judge_workload(restarted, self.before, self._tables))

    def verdict_after(self, workload: Workload) -> Verdict:
        return self._judge(restarted_on(self.after, workload, self._tables), self.after, self._tables)

    def fate(self, workload: Workload, now: Verdict) -> Fate:
        """A GPU that the new driver refuses is the host's fault in a plan. Here it counts against its workloads."""
        if not workload.gpu_access or now.fatal:
            return Fate.NO_WORSE
        kinds = {kind for kind, _ in self.on_workload(workload, now).results}
        loses_gpu = any(
            refusal(gpu, self.after, self._tables) and not refusal(gpu, self.before, self._tables)
            for gpu in given_gpus(self.before, workload).gpus
        )
        if "breaks" in kinds or loses_gpu:
            return Fate.BREAKS
        return Fate.UNKNOWN if "not_known" in kinds else Fate.NO_WORSE


def _new_risks(now: Verdict, after: Verdict) -> Iterable[Finding]:
    """A risk that one package has already does not hide the same risk in another."""
    known = {(each.reason, each.package) for each in now.findings if each.severity is Severity.RISK}
    new = tuple(each for each in after.findings if (each.reason, each.package) not in known)
    return Verdict(new).first_of_each_reason(Severity.RISK).values()
