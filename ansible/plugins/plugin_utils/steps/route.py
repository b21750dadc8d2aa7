"""Takes one node along its route, and onto another when a step fails."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Iterable, Iterator

from ...module_utils.programs import StepError
from ..failure_policy import (
    RETURN_ROUTE,
    ROUTE_AFTER,
    RULES,
    SITE_STEPS,
    NotKnown,
    Remedy,
    Step,
    TimedOut,
    first_route,
    remedy_for,
)
from ..screen import progress
from ..state.ledger import PlaybookGone
from ..state.node_record import AS_ASKED, Phase, Work
from ..state.run_record import NodeOutcome
from . import endings
from .change import Change, soak_seconds
from .claim import ClaimedNode
from .turn import take_turn


class Route:
    """A node's way through its steps. Ansible must run the site's own, so it pauses at each of those."""

    def __init__(self, claimed: ClaimedNode, work: Work) -> None:
        self._claimed, self._work, self._ledger, self._host = claimed, work, claimed.ledger, claimed.host

    def advance(self) -> str | None:
        """The site's file of tasks that comes next, or None at the end."""
        try:
            with progress.reminding(self._ledger, self._claimed.settings.progress_interval):
                if not self._claimed.place.is_waiting:
                    self._move_on(self._failure_of_site_tasks())
                elif take_turn(self._claimed, self._work):
                    self._work.stranded = ""
                    self._follow(RETURN_ROUTE if self._claimed.node.only_returns else first_route(self._work))
                return self._run_own_steps()
        except Exception as error:  # or the other nodes would wait for this one
            self._give_up(f"the playbook itself failed: {error!r}")
            raise
        finally:
            self._ledger.save(self._claimed.node)

    def _failure_of_site_tasks(self) -> StepError | None:
        node = self._claimed.node
        failure, node.site_failure = node.site_failure, None
        if not failure:
            return None
        return TimedOut(failure.why) if failure.timed_out else StepError(failure.why)

    def _run_own_steps(self) -> str | None:
        while route := self._claimed.place.route:
            step, failure = route[0], None
            try:
                self._enter(route)
                if step in SITE_STEPS:
                    return str(getattr(self._claimed.settings, step.value))
                with _time_limit(self._seconds_for(step)) if RULES[step].on_timeout else contextlib.nullcontext():
                    getattr(Change(self._claimed, self._work), step.value)()
            except StepError as error:
                failure = error
            self._move_on(failure)
        return None

    def _enter(self, route: list[Step]) -> None:
        if self._ledger.read().owner.is_dead:  # a worker outlives a playbook that is killed
            raise PlaybookGone
        step, work = route[0], self._work
        rule, seconds = RULES[step], self._seconds_for(step)
        due_in = sum(self._seconds_for(each) for each in route if RULES[each].phase is rule.phase)
        with self._ledger.update() as run:
            place = run.places[self._host]
            is_new_phase = place.announced is not rule.phase
            place.announced, place.waiting_for = rule.phase, rule.waits_for
            place.deadline = time.time() + seconds if seconds else None
            if step in SITE_STEPS or (step is Step.SOAK and seconds):
                progress.tell(run, self._host)
            elif is_new_phase:
                progress.tell(run, self._host, f"install {work.version}" if step is Step.INSTALL else rule.phase.value)
        if is_new_phase:
            work.phase = work.phase if work.phase is Phase.ABANDONED else rule.phase
            work.is_drained &= rule.phase is not Phase.SOAK
            self._claimed.note(due_in, work=work)

    def _seconds_for(self, step: Step) -> int:
        if step is Step.SOAK:
            return soak_seconds(self._claimed, self._work)
        return int(getattr(self._claimed.settings, RULES[step].limit, 0))

    def _follow(self, steps: Iterable[Step]) -> None:
        settings = self._claimed.settings
        with self._ledger.update() as run:
            place = run.places[self._host]
            place.route = [step for step in steps if step not in SITE_STEPS or getattr(settings, step.value)]
            place.announced = None

    def _move_on(self, failure: StepError | None) -> None:
        route = self._claimed.place.route
        if failure and route:
            self._recover(route[0], failure)
            return
        with self._ledger.update() as run:
            run.places[self._host].route = route[1:]

    def _recover(self, step: Step, failure: StepError) -> None:
        claimed, work = self._claimed, self._work
        remedy = remedy_for(step, failure, work)
        earlier = claimed.node.called_off or (work.why if work.why != AS_ASKED else "")
        why = f"{earlier.rstrip('.')}. Then {failure}" if earlier else str(failure)
        if remedy is Remedy.HAND_OVER:
            endings.hand_over(claimed, str(failure))
            return
        if remedy is Remedy.LEAVE:
            endings.leave(claimed, work, str(failure))
            return
        if remedy is Remedy.STRAND:
            if work.was_broken and work.is_touched and not isinstance(failure, NotKnown):
                why = f"{why.rstrip('.')}. It was broken before, so it was not rolled back"
            endings.strand(claimed, work, why)
            return
        with self._ledger.update() as run:
            if remedy is Remedy.ROLL_BACK:
                run.stop(f"{self._host} failed on {work.version}")
                work.is_reverting, work.why = True, why
                progress.tell(run, self._host, f"rolling back to {work.version}: {why}")
            else:
                claimed.node.called_off = why
                progress.tell(run, self._host, f"undoing its drain: {why}")
            if remedy is Remedy.CALL_OFF:
                run.stop(f"{self._host}: {why}")
        self._follow(ROUTE_AFTER[remedy])

    def _give_up(self, why: str) -> None:
        place = self._claimed.place
        if place.route:
            endings.strand(self._claimed, self._work, why)
        elif not place.outcome:
            with self._ledger.update() as run:
                run.end(self._host, NodeOutcome.NOT_STARTED, why)
                run.stop(f"{self._host}: {why}")


class _Alarm(BaseException):
    """Not an Exception, which Ansible's ssh plugin would catch and try again."""


@contextlib.contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise _Alarm

    earlier = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    except _Alarm:
        raise TimedOut(f"a step still runs after cudafloor_task_timeout, {seconds} s") from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
