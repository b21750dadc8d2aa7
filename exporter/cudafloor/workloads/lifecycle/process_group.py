"""A workload that is only its processes: a Slurm job, a unit on the host, or a container of an unknown runtime."""

from __future__ import annotations

import enum
import os

from cudafloor.system.processes import start_time, started_at
from cudafloor.workloads.identity.placement import ProcessPlace
from cudafloor.workloads.lifecycle.exit_status import REAP_WAIT_SECONDS
from cudafloor.workloads.lifecycle.follower import FollowContext
from cudafloor.workloads.lifecycle.group_members import GroupMembers
from cudafloor.workloads.lifecycle.states import StateMachine
from cudafloor.workloads.linux import process
from cudafloor.workloads.linux.journal import Invocation, JournalQuery
from cudafloor.workloads.logs.last_words import NO_WORDS, LastWords, WorkloadLog
from cudafloor.workloads.model.sighting import Ending, Identity, Sighting

_MAX_PAUSE_SECONDS = 2.0
_POLL_SECONDS = 0.02
_START_UP_SECONDS = 120.0
_WATCH_SECONDS = 0.05


class GroupState(enum.Enum):
    """The states of a group of processes."""

    RUNNING = enum.auto()
    EXITED = enum.auto()
    """Its last process has gone. We wait for an exit status, and for its last reading."""
    ASKING_SYSTEMD = enum.auto()
    """The kernel did not say how it ended, and it was a service, whose result is in the journal."""
    READING_LOG = enum.auto()
    """It was a service, and has failed."""
    FINISHED = enum.auto()
    ABANDONED = enum.auto()


TRANSITIONS = {
    GroupState.RUNNING: (GroupState.EXITED, GroupState.ABANDONED),
    GroupState.EXITED: (GroupState.ASKING_SYSTEMD, GroupState.READING_LOG, GroupState.FINISHED, GroupState.ABANDONED),
    GroupState.ASKING_SYSTEMD: (GroupState.READING_LOG, GroupState.FINISHED, GroupState.ABANDONED),
    GroupState.READING_LOG: (GroupState.FINISHED, GroupState.ABANDONED),
    GroupState.FINISHED: (),
    GroupState.ABANDONED: (),
}


class ProcessGroup:
    """The processes of one job, unit or unknown container, from the first one's start to the last one's end."""

    def __init__(self, identity: Identity, context: FollowContext) -> None:
        self.pidfd: int | None = None
        self._identity = identity
        self._context = context
        self._machine = StateMachine(TRANSITIONS, context.clock)
        self._started: float | None = None
        self._members = GroupMembers(identity, context, self._wake)
        self._lead: process.Process | None = None
        self._has_lead_moved = False
        """It did not die: it has become part of another workload."""
        self._invocation: Invocation | None = None
        self._journal: JournalQuery | None = None
        self._log: WorkloadLog | None = None
        self._sample_at = 0.0
        self._sample_from = 0.0
        """A change of members brings the next sample forward, but not before this."""
        self._unsampled_since: float | None = None
        """When the oldest process was admitted that no sample has included."""
        self._unread_since: float | None = None
        """The same for those that were sampled, and whose reading is still under way."""
        self._reported: Sighting | None = None

    @property
    def is_open(self) -> bool:
        """Once its last process has gone, the next of that name begins another group."""
        return self._machine.state is GroupState.RUNNING

    @property
    def is_finished(self) -> bool:
        return not TRANSITIONS[self._machine.state]

    @property
    def is_abandoned(self) -> bool:
        return self._machine.state is GroupState.ABANDONED

    @property
    def _is_listed(self) -> bool:
        return self._members.was_sampled and self._members.reading()[0].is_of_interest

    def has_caught_up(self, time: float) -> bool:
        if self.is_finished:
            return True
        waiting = (since for since in (self._unsampled_since, self._unread_since) if since is not None)
        return self._reported is not None and all(since > time for since in waiting)

    def admit(self, pid: int, place: ProcessPlace) -> None:
        """A new process, or one that has changed."""
        born = start_time(self._context.procfs, pid)
        if born:
            self._members.add(process.Process(pid, born), place.root)
            if self._unsampled_since is None:
                self._unsampled_since = self._context.clock.now()
            self._invocation = place.invocation or self._invocation
            self._started = self._started or started_at(born)
            known = self._identity
            self._identity = known._replace(
                image=place.identity.image or known.image, owner=known.owner or place.identity.owner
            )
        self._sample_soon()

    def release(self, pid: int) -> None:
        if pid in self._members:
            self._members.remove(pid)
            if self._lead and self._lead.pid == pid:
                self._has_lead_moved = self._lead.is_alive(self._context.procfs)
                self._sample_from = 0.0
            self._sample_soon()

    def step(self) -> float | None:
        has_news = self._members.take_replies()
        if self._machine.state is GroupState.EXITED:
            return self._wait_for_status()
        if self._machine.state is GroupState.ASKING_SYSTEMD:
            return self._wait_for_systemd()
        if self._machine.state is GroupState.READING_LOG:
            return self._wait_for_log()
        has_lost_some = self._members.remove_the_dead()
        if not self._members:
            self._machine.enter(GroupState.EXITED)
            return self._wait_for_status()
        if has_lost_some or self._context.clock.now() >= self._sample_at:
            self._sample()
            has_news |= not self._members.is_being_read
        if has_news:
            self._report()
        if not self._members.is_being_read:
            self._unread_since = None
        return self._sample_at

    def abandon(self) -> None:
        self._machine.enter(GroupState.ABANDONED)
        if self._reported:
            self._context.report(self._reported.lost(self._context.clock.now()))

    def close(self) -> None:
        self._members.close()
        if self._journal:
            self._journal.close()
        if self.pidfd is not None:
            os.close(self.pidfd)
        self.pidfd = None

    def _wake(self) -> None:
        self._context.wake(self, 0.0)

    def _sample_soon(self) -> None:
        if self.is_open:
            self._sample_at = min(self._sample_at, self._sample_from)
            self._context.wake(self, self._sample_at)

    def _sample(self) -> None:
        now = self._context.clock.now()
        self._follow_lead()
        self._members.sample()
        if self._unread_since is None:
            self._unread_since = self._unsampled_since
        self._unsampled_since = None
        # A busy script starts programs all the time, so an old group is read only now and then.
        age = now - (self._started or 0)
        self._sample_from = now + min(age / 20, _MAX_PAUSE_SECONDS)
        self._sample_at = now + (self._context.rescan if self.pidfd is not None else _MAX_PAUSE_SECONDS)
        # Only loading the driver shows that it is meant to use a GPU, and below its floor it dies just after that.
        if self._identity.runtime == "host" and age < _START_UP_SECONDS and not self._members.has_loaded_driver:
            self._sample_at = now + _WATCH_SECONDS

    def _follow_lead(self) -> None:
        """The lead process's exit status is used as the group's.

        That is a job's script, or a service's main process.
        """
        if not self._lead or self._lead.pid not in self._members:
            self._lead, self._has_lead_moved = self._members.oldest, False
            before, self.pidfd = self.pidfd, process.open_pidfd(self._lead.pid)
            if before is not None:
                os.close(before)

    def _wait_for_status(self) -> float | None:
        if self._members.is_being_read:
            return None
        code = process.exit_code_of(self.pidfd) if self.pidfd is not None else None
        if self._has_lead_moved:
            code = 0
        if code is None and self.pidfd is not None and self._machine.seconds_in_state < REAP_WAIT_SECONDS:
            return self._context.clock.now() + _POLL_SECONDS
        ending = Ending.UNKNOWN if code is None else Ending.of_exit_code(code)
        if ending is Ending.UNKNOWN and self._invocation and self._is_listed:
            self._journal = JournalQuery(self._invocation, self._context.clock)
            self._machine.enter(GroupState.ASKING_SYSTEMD)
            return self._wait_for_systemd()
        return self._end(ending)

    def _wait_for_systemd(self) -> float | None:
        assert self._journal
        if ending := self._journal.poll():
            return self._end(ending)
        return self._context.clock.now() + _POLL_SECONDS

    def _end(self, ending: Ending) -> float | None:
        if ending is Ending.FAILED and self._invocation and self._context.read_logs and self._is_listed:
            self._log = WorkloadLog(self._invocation.output, self._context.clock)
            self._machine.enter(GroupState.READING_LOG)
            return self._wait_for_log()
        self._finish(ending, NO_WORDS)
        return None

    def _wait_for_log(self) -> float | None:
        assert self._log
        clock = self._context.clock
        if words := self._log.last_words(clock.booted() + (self._started or 0), clock.wall()):
            self._finish(Ending.FAILED, words)
            return None
        return clock.now() + _POLL_SECONDS

    def _finish(self, ending: Ending, words: LastWords) -> None:
        if self._members.was_sampled:
            self._report(ending, words)
        self._machine.enter(GroupState.FINISHED)

    def _report(self, ending: Ending | None = None, words: LastWords = NO_WORDS) -> None:
        reading, minors = self._members.reading(gpu_may_be_cause=ending is Ending.FAILED and words.allow_gpu_as_cause)
        sighting = Sighting(
            identity=self._identity,
            started=self._started or self._context.clock.now(),
            content=self._identity.image,
            reading=reading,
            minors=minors,
            seen_alive=True,
            ending=ending,
            ended=self._context.clock.now() if ending else None,
            processes=self._members.processes if reading.gpu_access or self._members.has_loaded_driver else (),
            choices=self._members.choices,
            logged_error=words.error,
        )
        if sighting != self._reported:
            self._reported = sighting
            self._context.report(sighting)
