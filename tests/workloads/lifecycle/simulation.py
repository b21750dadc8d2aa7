"""A node whose clock, processes, runtime and readers all do what the test says."""

import os
import select

from cudafloor.bundle.loader.program import Program
from cudafloor.facts.workload import Evidence
from cudafloor.system.paths import Paths
from cudafloor.workloads.lifecycle.claims import Claims
from cudafloor.workloads.lifecycle.container_start import ContainerStart
from cudafloor.workloads.lifecycle.follower import FollowContext
from cudafloor.workloads.lifecycle.schedule import Schedule
from cudafloor.workloads.linux import process
from cudafloor.workloads.linux.cgroups import Cgroups
from cudafloor.workloads.linux.directory_poller import DirectoryPoller
from cudafloor.workloads.linux.inotify import Watches
from cudafloor.workloads.model.oci import Spec
from cudafloor.workloads.model.reading import Layers, Reply
from cudafloor.workloads.model.sighting import Identity
from cudafloor.workloads.model.start_record import Description
from cudafloor.workloads.process_router import ProcessRouter
from tests.support.cards import of_bundle
from tests.support.clock import ManualClock
from tests.support.procfs import FIRST_PID, Procfs

PID = FIRST_PID
CU13 = Reply(of_bundle("13.0", evidence=Evidence.PROGRAM))
LAUNCH = Program(("/app/train",))
_TICK_SECONDS = 0.005


class RuntimeFiles:
    """What a runtime has written down about one start."""

    id, ended = "c0ffee", None

    def __init__(self, started):
        self.started = started
        spec = Spec(LAUNCH, asked_for_gpu=True, minors=(0,))
        self.description = Description(Identity("docker", "app"), spec, Layers("/", (), ("/layer",)))
        self.first_pid = self.recorded = None
        self.is_there = self.is_its_process = True

    def describe(self):
        return self.description

    def pid(self):
        return self.first_pid

    def owns(self, pid):
        return self.is_its_process

    def exists(self):
        return self.is_there

    def ending(self):
        return self.recorded


class Simulation:
    def __init__(self, directory, monkeypatch):
        self.time = ManualClock()
        self.procfs = Procfs(directory, self.time)
        self.paths = Paths(str(self.procfs.path), str(directory / "sys"), str(directory))
        self.requests, self.sightings = [], []
        self.kernel_status = None
        """What a pidfd says. It stays None before Linux 6.15."""
        self.errors, self._unanswered, self._pidfds = [], [], {}
        monkeypatch.setattr(process, "open_pidfd", self._open_pidfd)
        monkeypatch.setattr(process, "exit_code_of", lambda pidfd: self.kernel_status)
        self._poller = select.epoll()
        self.schedule = Schedule(self.time.clock, self._poller, self.errors.append)
        cgroups = Cgroups(self.paths, Watches(self._poller), print)
        self.context = FollowContext(
            self.paths,
            cgroups,
            60,
            self._read,
            self.sightings.append,
            self.schedule.wake,
            Claims(self._claimed),
            self.time.clock,
            DirectoryPoller(lambda action: action()),
            read_logs=True,
        )
        self.router = ProcessRouter(self.paths, (), self.context, self.schedule.follow, print)

    def _claimed(self, namespace):
        self.router.release(namespace)

    def close(self):
        for each in self.schedule.followers:
            each.close()
        self._poller.close()
        assert not self.errors

    def _open_pidfd(self, pid):
        pidfd = os.eventfd(0)
        self._pidfds.setdefault(pid, pidfd)  # the follower's own comes first
        return pidfd

    def _read(self, _owner, request, on_reply):
        request.release()
        self.requests.append(request)
        self._unanswered.append(on_reply)

    def answer(self, reply=CU13):
        on_reply = self._unanswered.pop(0) if reply.final else self._unanswered[0]
        on_reply(reply)
        self.wait(0)

    def wait(self, seconds):
        until = self.time.now + seconds
        while True:
            self.schedule.step_due()
            if self.time.now >= until:
                return
            self.time.now += _TICK_SECONDS

    @property
    def is_reading(self):
        return bool(self._unanswered)

    @property
    def is_following(self):
        return bool(self.schedule.followers)

    def create_container(self):
        """The runtime has written the spec, and has no process yet."""
        files = RuntimeFiles(self.time.wall)
        self.schedule.follow(ContainerStart(files, self.context))
        self.wait(0.02)
        return files

    def start_container(self, program="/app/train"):
        files = self.create_container()
        self.procfs.start(PID, "runc:[2:INIT]", namespace="container", has_execed=False)
        files.first_pid = PID
        self.wait(0.02)
        if program:
            self.procfs.start(PID, program, namespace="container")
            self.wait(0.02)
        return files

    def end_process(self, pid=PID):
        self.procfs.end(pid)
        self.schedule.process_died(self._pidfds.get(pid))
        self.wait(0)
