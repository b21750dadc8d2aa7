"""Reads one root, for a container and for a group of processes alike."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping

from cudafloor.bundle.loader.program import Program
from cudafloor.facts.workload import Workload
from cudafloor.workloads.lifecycle.driver_use import DriverUse
from cudafloor.workloads.lifecycle.follower import FollowContext
from cudafloor.workloads.lifecycle.request_queue import RequestQueue
from cudafloor.workloads.lifecycle.sampler import Sampler
from cudafloor.workloads.linux import process
from cudafloor.workloads.linux.contexts import ContextFinder
from cudafloor.workloads.model.precedence import Succession, outdates
from cudafloor.workloads.model.reading import HeldRoot, Reply, Request
from cudafloor.workloads.model.sighting import DeviceChoice, ProcessUse


class RootReader:
    """Samples the processes in a root, sends that root to a reader, and keeps the reply that counts."""

    def __init__(
        self, owner: str, succession: Succession, context: FollowContext, on_reply: Callable[[], None]
    ) -> None:
        self._procfs = context.procfs
        self._succession = succession
        self._sampler = Sampler(context.procfs)
        self._contexts = ContextFinder(context.procfs)
        self._requests = RequestQueue(owner, context, on_reply)
        self._held: HeldRoot | None = None
        self.has_begun = False
        self.contents: Workload | None = None
        """None until the first reply."""
        self._failure: Workload | None = None
        self.left_out: str | None = None
        """Why the last sample may lack evidence, if it reached a bound."""
        self.minors: tuple[int, ...] | None = None
        """The GPUs in its /dev. None if that was not seen."""
        self.driver_use = DriverUse.NONE
        """The most that any sample has shown."""
        self.has_loaded_cuda = False
        self.hides_gpus: bool | None = None
        """None before the first sample."""
        self.choices: tuple[DeviceChoice, ...] = ()
        self.directories: tuple[str, ...] = ()
        """Those that change when a package is installed."""
        self._holders: Collection[int] = ()
        self._loaded_by: Mapping[int, tuple[str, ...]] = {}

    @property
    def processes(self) -> tuple[ProcessUse, ...] | None:
        """As of the last sample. None if none could be read."""
        uses = (
            ProcessUse(pid, pid in self._holders, loaded.cuda_major, self._loaded_by.get(loaded.fingerprint or 0))
            for pid, loaded in (self._sampler.processes or {}).items()
        )
        return tuple(uses) or None

    @property
    def failure(self) -> Workload | None:
        """A reading that says why `contents` may be incomplete: the last one failed, or a limit dropped evidence."""
        if self.left_out and not self._failure:
            return Workload(error=self.left_out, limit="processes")
        return self._failure

    @property
    def is_under_way(self) -> bool:
        return self._requests.is_under_way

    @property
    def is_held(self) -> bool:
        return bool(self._held)

    def sample(self, pids: Iterable[int], launch: Program, checks_devices: bool) -> tuple[Program, ...]:
        """What those processes run, if that has changed enough to read the root again."""
        sample = self._sampler.changed(pids, launch, checks_devices)
        if sample:
            self.driver_use = max(self.driver_use, sample.driver_use)
            self.hides_gpus = sample.hides_gpus and self.driver_use <= DriverUse.HIDDEN
            self.choices = sample.choices
            self.has_loaded_cuda |= any(program.has_loaded_cuda for program in sample.programs)
            self.left_out = sample.left_out
        if self.driver_use is not DriverUse.NONE:
            self._holders = self._contexts.holders(self._sampler.processes or ())
        return sample.programs if sample else ()

    def forget_sample(self) -> None:
        """Makes the next sample count as a change."""
        self._sampler.forget()

    def hold(self, candidates: Iterable[process.Process]) -> bool:
        """Opens the root through the first of the processes that is alive, so that it can be read after they die."""
        for candidate in () if self._held else candidates:
            self._held = process.hold_root(self._procfs, candidate.pid)
            if self._held and candidate.is_alive(self._procfs):
                break
            self.let_go()
        return self.is_held

    def let_go(self) -> None:
        if self._held:
            self._held.close()
        self._held = None

    def read(self, request: Request) -> None:
        """The root that is held, if any, goes with the request."""
        held, self._held, self.has_begun = self._held, None, True
        self._requests.submit(request._replace(held=held))

    def take_replies(self) -> list[Reply]:
        replies = self._requests.take_replies()
        for reply in replies:
            if reply.final:
                self._failure, self._loaded_by, self.directories = reply.failure, reply.loaded_by, reply.directories
            if reply.final and reply.contents.error:
                self._sampler.forget()  # so that the next sample tries again
            if not self.contents or outdates(reply.contents, self.contents, self._succession, reply.final):
                self.contents = reply.contents
                self.minors = self.minors if reply.minors is None else reply.minors
        return replies

    def close(self) -> None:
        self.let_go()
        self._requests.close()
