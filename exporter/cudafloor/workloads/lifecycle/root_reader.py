"""Reads one root, for a container and for a group of processes alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from cudafloor.bundle.loader.program import Program
from cudafloor.facts.workload import Workload
from cudafloor.workloads.lifecycle.follower import FollowContext
from cudafloor.workloads.lifecycle.request_queue import RequestQueue
from cudafloor.workloads.lifecycle.sampler import Sampler
from cudafloor.workloads.linux import process
from cudafloor.workloads.linux.contexts import ContextFinder
from cudafloor.workloads.model.precedence import Succession, outdates
from cudafloor.workloads.model.reading import HeldRoot, Reply, Request
from cudafloor.workloads.model.sighting import ProcessUse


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
        self.uses_gpu = False
        self.has_loaded_cuda = False
        self.processes: tuple[ProcessUse, ...] | None = None
        """As of the last sample. None if none could be read."""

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
            self.uses_gpu |= sample.uses_gpu
            self.has_loaded_cuda |= any(program.has_loaded_cuda for program in sample.programs)
            self.left_out = sample.left_out
        majors = self._sampler.processes or {}
        holders = self._contexts.holders(majors) if self.uses_gpu else ()
        self.processes = tuple(ProcessUse(pid, pid in holders, major) for pid, major in majors.items()) or None
        return sample.programs if sample else ()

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
                self._failure = reply.failure
            if reply.final and reply.contents.error:
                self._sampler.forget()  # so that the next sample tries again
            if not self.contents or outdates(reply.contents, self.contents, self._succession, reply.final):
                self.contents = reply.contents
                self.minors = self.minors if reply.minors is None else reply.minors
        return replies

    def close(self) -> None:
        self.let_go()
        self._requests.close()
