"""What a plan excuses at the gate: the faults that were there before the change, and those that are waived."""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from cudafloor.decisions.report import Entry, Excuse, NodePlan, Problem
from cudafloor.knowledge.reasons import Reason
from cudafloor.metrics.stored_card import service_name

OF_THE_GATE = (str(Reason.KEEPS_FAILING), str(Reason.GPU_NO_LONGER_USED))
"""No plan can predict these, so a waiver for one is always handed on to the gate."""
_OF_ONE_START = frozenset(str(reason) for reason in Reason if not reason.row.predictable)


def is_of_one_start(reason: str) -> bool:
    """Whether the next container of the same image may well be free of it, as of a fault in the path to the GPU."""
    return reason in _OF_ONE_START


def of_whole_images(failing: Iterable[Entry], waived: Iterable[Entry]) -> Iterator[Excuse]:
    entries = (*(entry for entry in failing if not is_of_one_start(entry.reason)), *waived)
    return (Excuse(entry.image, entry.reason) for entry in entries if entry.image)


def excuses_of(plan: NodePlan) -> set[Excuse]:
    """A plan of 0.2.0 has no `excused`. It names only one workload with each fault, so several excuse their image."""
    listed = {(each.image, each.reason) for each in plan.excused}
    unlisted = (entry for entry in plan.failing_now if is_of_one_start(entry.reason) and entry.key not in listed)
    named = (Excuse(e.image, e.reason, e.workload if e.count == 1 else None) for e in unlisted if e.image)
    return {*plan.excused, *named, *of_whole_images((*plan.failing_now, *plan.still_failing), plan.waived)}


def unexcused(problems: Iterable[Problem], excuses: Collection[Excuse]) -> list[Problem]:
    """A pod that replaces an excused one inherits its excuse, but one excuse never covers two."""
    left = [each for each in dict.fromkeys(problems) if Excuse(each.image or "", each.reason) not in excuses]
    own = {Excuse(each.image or "", each.reason, each.workload) for each in left}.intersection(excuses)
    spare = collections.Counter(
        (each.image, each.reason, service_name(each.workload)) for each in excuses if each.workload and each not in own
    )
    found = []
    for problem in left:
        if Excuse(problem.image or "", problem.reason, problem.workload) not in own:
            key = (problem.image or "", problem.reason, service_name(problem.workload or ""))
            spare[key] -= 1
            found += [problem] if spare[key] < 0 else []
    return found


def with_excuses_of(baseline: NodePlan, later: NodePlan) -> NodePlan:
    """Return the baseline, which then also excuses what a later plan of the same node does."""
    return replace(
        baseline,
        failing_now=(*baseline.failing_now, *later.failing_now),
        still_failing=(*baseline.still_failing, *later.still_failing),
        waived=(*baseline.waived, *later.waived),
        excused=(*baseline.excused, *later.excused),
    )
