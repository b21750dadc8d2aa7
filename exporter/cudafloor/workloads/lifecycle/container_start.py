"""One start of one container, from its spec being written to its end being known."""

from __future__ import annotations

import enum
import itertools
import os
from collections.abc import Iterator

from cudafloor.facts.workload import Evidence
from cudafloor.system.clock import after
from cudafloor.system.processes import has_run_a_program, parent_of, start_time
from cudafloor.workloads.lifecycle.container_report import Permission, needed_devices, reading_of
from cudafloor.workloads.lifecycle.driver_use import DriverUse
from cudafloor.workloads.lifecycle.exit_status import ending_of
from cudafloor.workloads.lifecycle.follower import FollowContext
from cudafloor.workloads.lifecycle.root_reader import RootReader
from cudafloor.workloads.lifecycle.states import StateMachine
from cudafloor.workloads.linux import process
from cudafloor.workloads.linux.device_rules import DeviceRules
from cudafloor.workloads.logs.last_words import NO_WORDS, LastWords, WorkloadLog
from cudafloor.workloads.model.precedence import Succession
from cudafloor.workloads.model.reading import Request
from cudafloor.workloads.model.sighting import Ending, Sighting
from cudafloor.workloads.model.start_record import Description, StartRecord

_POLL_SECONDS = 0.01
_EXEC_WAIT_SECONDS = 0.5
_FIRST_RESAMPLE_SECONDS = 0.12
_FLUSH_WAIT_SECONDS = 2.0
_MAX_VOLUMES = 16


class StartState(enum.Enum):
    """The states of a container's start. docs/architecture.md has the diagram."""

    CREATING = enum.auto()
    """The runtime has begun, and the container has no process yet."""
    CREATED = enum.auto()
    """Its first process is in its root, and is still the runtime's own program."""
    RUNNING = enum.auto()
    OPAQUE = enum.auto()
    """It runs, and its processes say nothing of a workload: it is a sandbox, or one that we leave out."""
    EXITED = enum.auto()
    """It has died or was refused, and we wait to learn which."""
    ENDED = enum.auto()
    """We know all that we can about how it ended, and wait for its last reading."""
    READING_LOG = enum.auto()
    """It has failed, and has a GPU or CUDA."""
    FINISHED = enum.auto()
    ABANDONED = enum.auto()


TRANSITIONS = {
    StartState.CREATING: (StartState.CREATED, StartState.OPAQUE, StartState.EXITED, StartState.ABANDONED),
    StartState.CREATED: (StartState.RUNNING, StartState.EXITED, StartState.ABANDONED),
    StartState.RUNNING: (StartState.EXITED, StartState.ABANDONED),
    StartState.OPAQUE: (StartState.EXITED, StartState.ABANDONED),
    StartState.EXITED: (StartState.ENDED, StartState.FINISHED, StartState.ABANDONED),
    StartState.ENDED: (StartState.READING_LOG, StartState.FINISHED, StartState.ABANDONED),
    StartState.READING_LOG: (StartState.FINISHED, StartState.ABANDONED),
    StartState.FINISHED: (),
    StartState.ABANDONED: (),
}
_ALIVE = (StartState.CREATED, StartState.RUNNING, StartState.OPAQUE)


class ContainerStart:
    """One start of one container. Each state has a method, which returns a deadline or enters the next state."""

    def __init__(self, record: StartRecord, context: FollowContext) -> None:
        self.pidfd: int | None = None
        self._record = record
        self._context = context
        self._machine = StateMachine(TRANSITIONS, context.clock)
        self._started = context.clock.since_boot(record.started)
        self._description: Description | None = None
        self._first: process.Process | None = None
        self._namespace: str | None = None
        self._cgroup: str | None = None
        self._device_rules: DeviceRules | None = None
        self._permission = Permission()
        self._sample_at = 0.0
        self._read_at = 0.0
        self._ending: Ending | None = None
        self._ended: float | None = None
        self._log: WorkloadLog | None = None
        self._root = RootReader(record.id, Succession.SAME_CONTAINER, context, self.wake)
        self._reported: Sighting | None = None

    @property
    def state(self) -> StartState:
        return self._machine.state

    @property
    def is_finished(self) -> bool:
        return not TRANSITIONS[self.state]

    @property
    def is_abandoned(self) -> bool:
        return self.state is StartState.ABANDONED

    def has_caught_up(self, time: float) -> bool:
        is_ignored = self._description is not None and self._description.is_ignored
        return self.is_finished or self.state is StartState.CREATING or is_ignored or self._reported is not None

    def wake(self) -> None:
        """Records that something has happened which its next step should check."""
        self._context.wake(self, 0.0)

    def rename(self, name: str, container: str) -> None:
        if self._description and self.state in _ALIVE:
            before, self._description = self._description, self._description.renamed(name, container)
            if self._reported and self._description.identity != before.identity:
                self._report()

    def step(self) -> float | None:
        if self._root.take_replies() and self.state in _ALIVE:
            self._check_permission()
            self._report()
            self._watch_files()
        while not self.is_finished:
            before = self.state
            deadline = self._step_in(before)
            if self.state is before:
                return deadline
        return None

    def abandon(self) -> None:
        self._machine.enter(StartState.ABANDONED)
        if self._reported:
            self._context.report(self._reported.lost(self._context.clock.now()))

    def close(self) -> None:
        self._root.close()
        self._log = None
        self._context.directories.forget(self)
        self._context.claims.remove(self._namespace, self)
        if self.pidfd is not None:
            os.close(self.pidfd)
        self.pidfd = None

    def _step_in(self, state: StartState) -> float | None:
        if state is StartState.CREATING:
            return self._wait_for_process()
        if state in _ALIVE and self._has_died():
            self._context.claims.remove(self._namespace, self)
            self._machine.enter(StartState.EXITED)
            return None
        steps = {
            StartState.CREATED: self._wait_for_exec,
            StartState.RUNNING: self._sample,
            StartState.OPAQUE: self._read_from_outside,
            StartState.EXITED: self._wait_for_status,
            StartState.ENDED: self._wait_for_reading,
            StartState.READING_LOG: self._wait_for_log,
        }
        return steps[state]()

    def _wait_for_process(self) -> float | None:
        existed, pid = self._record.exists(), self._record.pid()
        self._description = self._record.describe() or self._description
        if pid and self._description:
            self._machine.enter(self._attach(pid, self._description))
        elif not existed:
            self._machine.enter(StartState.EXITED)
        # A hook may take many seconds.
        return self._context.clock.now() + min(max(_POLL_SECONDS, self._age() / 50), self._context.rescan)

    def _attach(self, pid: int, description: Description) -> StartState:
        """By now runc has pivoted into the container's root, and waits for the signal to exec."""
        procfs = self._context.procfs
        pidfd, first = process.open_pidfd(pid), process.Process(pid, start_time(procfs, pid) or -1)
        self._root.hold([first])
        if not first.is_alive(procfs) or not self._record.owns(pid):
            self._root.let_go()
            if pidfd is not None:
                os.close(pidfd)
            return StartState.EXITED
        self.pidfd, self._first = pidfd, first
        own, outer = (process.mount_namespace(procfs, each) for each in (pid, parent_of(procfs, pid)))
        if own and own == process.mount_namespace(procfs, os.getpid()):  # the exporter's own container
            self._description = description = description._replace(is_ignored=True)
        # A virtual machine's process has the host's mount namespace. So may a process that a user disguises as a
        # container.
        if own and own not in (outer, process.host_namespace(procfs)):
            self._namespace = own
            self._context.claims.add(own, self)
        return StartState.OPAQUE if description.is_ignored or description.is_sandboxed else StartState.CREATED

    def _has_died(self) -> bool:
        assert self._first
        assert self._description
        if self._description.is_sandboxed and not self._record.exists():  # the process is its whole pod's
            return True
        return not self._first.is_alive(self._context.procfs)

    def _wait_for_exec(self) -> float | None:
        assert self._first
        procfs, pid = self._context.procfs, self._first.pid
        if has_run_a_program(procfs, pid) and process.signature_of(procfs, pid):
            self._machine.enter(StartState.RUNNING)
            return None
        if self._root.is_held and self._machine.seconds_in_state < _EXEC_WAIT_SECONDS:
            return self._context.clock.now() + _POLL_SECONDS
        return self._sample()

    def _sample(self) -> float:
        assert self._first
        assert self._description
        now, procfs, spec = self._context.clock.now(), self._context.procfs, self._description.spec
        if now < self._sample_at:
            return self._sample_at
        # Sample often while it is new and loading its libraries, and then rarely.
        self._sample_at = after(now, min(max(_FIRST_RESAMPLE_SECONDS, self._age() * 0.6), self._context.rescan))
        first = [self._first.pid] if self.state is StartState.RUNNING else []  # until then it is the runtime's program
        pids = itertools.chain(first, self._others(self._first.pid))
        before = (self._root.processes, self._permission)
        programs = self._root.sample(pids, spec.launch, spec.sees_all_devices)
        # The layers are the fallback if a security module keeps us from reading the live root.
        if programs and (self._root.hold([self._first]) or not self._root.has_begun or self._first.is_alive(procfs)):
            self._read_at = self._context.clock.wall()
            self._root.read(Request(programs, self._description.injection, self._description.layers))
        self._check_permission()
        self._hold_log()
        if self._reported and self._reported.processes != () and before != (self._root.processes, self._permission):
            self._report()
        return self._sample_at

    def _watch_files(self) -> None:
        """Until it loads CUDA, the files that it would load can be replaced, and no process need show that."""
        assert self._description
        assert self._reported
        reading, poller = self._reported.reading, self._context.directories
        directories = (*self._root.directories, *self._description.spec.volumes[:_MAX_VOLUMES])
        if self._first and directories and reading.gpu_access and reading.bundle.evidence is not Evidence.MAPPED:
            root = f"{self._context.procfs}/{self._first.pid}/root"
            poller.watch(self, root, directories, self._read_at, self._files_changed)
        else:
            poller.forget(self)

    def _files_changed(self) -> None:
        self._root.forget_sample()
        self._sample_at = 0.0
        self.wake()

    def _hold_log(self) -> None:
        assert self._description
        is_of_interest = not self._reported or self._reported.reading.is_of_interest
        if not (self._context.read_logs and self._description.log and is_of_interest):
            self._log = None
            return
        self._log = self._log or WorkloadLog(self._description.log, self._context.clock)
        self._log.hold()

    def _check_permission(self) -> None:
        assert self._first
        if devices := needed_devices(self._root):
            rules = self._device_rules = self._device_rules or DeviceRules(self._context.paths, self._first.pid)
            self._permission = Permission(rules.deny(devices), rules.would_lose(devices))

    def _read_from_outside(self) -> float:
        assert self._description
        self._root.let_go()
        if not self._description.is_ignored:
            self._read_once(self._description)
            self._hold_log()
        return self._context.clock.now() + self._context.rescan

    def _wait_for_status(self) -> float | None:
        if not self._description or self._description.is_ignored:
            self._machine.enter(StartState.FINISHED)
            return None
        self._read_once(self._description)
        recorded = self._record.ending()
        code = process.exit_code_of(self.pidfd) if self.pidfd is not None else None
        self._ending = ending_of(recorded, code, self._first is not None, self._machine.seconds_in_state)
        if self._ending is Ending.REFUSED:  # only now has the runtime written why
            self._description = self._record.describe() or self._description
        if self._ending is Ending.FAILED:
            self._hold_log()
        if self._ending:
            self._ended = self._time_of_end()
            self._machine.enter(StartState.ENDED)
        return self._context.clock.now() + _POLL_SECONDS

    def _wait_for_reading(self) -> None:
        assert self._description
        if self._root.is_under_way:  # on a busy node that may take a while, and is worth the wait
            return
        reading, _ = reading_of(self._description, self._root, self._permission, gpu_may_be_cause=True)
        if self._ending is Ending.FAILED and self._log and reading.is_of_interest:
            self._machine.enter(StartState.READING_LOG)
        else:
            self._report()
            self._machine.enter(StartState.FINISHED)

    def _wait_for_log(self) -> float:
        """A runtime records a container's end only once it has written all of its output."""
        assert self._log
        assert self._ended is not None
        clock = self._context.clock
        is_written = self._record.ending() or self._machine.seconds_in_state >= _FLUSH_WAIT_SECONDS
        if is_written and (words := self._log.last_words(self._record.started, clock.booted() + self._ended)):
            self._report(words)
            self._machine.enter(StartState.FINISHED)
        return clock.now() + _POLL_SECONDS

    def _read_once(self, description: Description) -> None:
        """If there is no process to inspect, it is judged by what its spec would run."""
        if not self._root.has_begun:
            programs, has_ended = (description.spec.launch,), self.state is StartState.EXITED
            self._root.read(Request(programs, description.injection, description.layers, has_ended=has_ended))

    def _age(self) -> float:
        return self._context.clock.now() - self._started

    def _others(self, first: int) -> Iterator[int]:
        """Its processes, apart from the first."""
        procfs = self._context.procfs
        self._cgroup = self._cgroup or self._context.cgroups.of_process(first)
        members = self._context.cgroups.processes(self._cgroup) if self._cgroup else []
        if first not in members:
            members = process.descendants(procfs, first)
        if len(members) > 1:
            # A process with another root is another workload: a container inside this one.
            namespace = process.mount_namespace(procfs, first)
            yield from (pid for pid in members if pid != first and process.mount_namespace(procfs, pid) == namespace)

    def _time_of_end(self) -> float:
        if self._record.ended:
            return self._context.clock.since_boot(self._record.ended)
        # If it was long dead when we found it, all that we know is that it had started.
        was_watched = self._first or self._age() < self._context.rescan
        return self._context.clock.now() if was_watched else self._started

    def _report(self, words: LastWords = NO_WORDS) -> None:
        assert self._description
        identity, spec, layers, *_ = self._description
        gpu_may_be_cause = self._ending is Ending.FAILED and words.allow_gpu_as_cause
        reading, minors = reading_of(self._description, self._root, self._permission, gpu_may_be_cause)
        may_use_gpu = reading.gpu_access or self._root.driver_use is not DriverUse.NONE
        self._reported = Sighting(
            identity=identity,
            started=self._started,
            content=hash((identity.image, layers.image if layers else None, spec.launch)),
            reading=reading,
            minors=minors,
            seen_alive=self._first is not None,
            ending=self._ending,
            ended=self._ended,
            anchor=self._description.anchor,
            follows_unseen_start=self._description.is_restart and self._record.ended is not None,
            processes=self._root.processes if may_use_gpu else (),
            choices=self._root.choices,
            container_id=self._record.id,
            logged_error=words.error,
        )
        self._context.report(self._reported)
