"""Samples a workload's processes, and says when they have changed enough to read it again."""

from __future__ import annotations

import itertools
import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from cudafloor.bundle.libraries.gpu_libraries import cuda_in_name
from cudafloor.bundle.loader.program import PYTHON_NAME, Program
from cudafloor.workloads.lifecycle.driver_use import DriverUse, device_choices, driver_use_of, hide_gpus
from cudafloor.workloads.linux import process
from cudafloor.workloads.model.sighting import DeviceChoice

MAX_PROCESSES = 4096
MAX_PROGRAMS = 32
_PYTHON_VARIABLES = ("PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX")


class ProcessSample(NamedTuple):
    """What a workload's processes run."""

    programs: tuple[Program, ...]
    driver_use: DriverUse
    hides_gpus: bool
    choices: tuple[DeviceChoice, ...]
    left_out: str | None
    """Why evidence may be missing, if a bound was reached."""


class Loaded(NamedTuple):
    """What one process has loaded."""

    cuda_major: int | None = None
    """Of its oldest CUDA runtime."""
    fingerprint: int | None = None


class Sampler:
    """Remembers the last sample of one root's processes, to tell whether the next one differs."""

    def __init__(self, procfs: str) -> None:
        self._procfs = procfs
        self._last: int | None = None
        self._loaded: dict[int, Loaded] = {}
        """By the id of each process that was read."""
        self.processes: dict[int, Loaded] | None = None
        """Those of the last sample. None if none could be read."""

    def forget(self) -> None:
        self._last = None

    def changed(self, pids: Iterable[int], launch: Program, checks_devices: bool) -> ProcessSample | None:
        """None if nothing that matters has changed. If there is no process to inspect, `launch` is used instead."""
        taken = list(itertools.islice(pids, MAX_PROCESSES + 1))
        has_too_many = len(taken) > MAX_PROCESSES
        signatures = {pid: signature for pid in taken if (signature := process.signature_of(self._procfs, pid))}
        # Forty data loaders forked from one trainer are one program.
        one_of_each = {signature: pid for pid, signature in reversed(signatures.items())}
        distinct = [pid for pid in signatures if one_of_each[signatures[pid]] == pid or len(signatures) <= 8]
        device_open = checks_devices and any(process.has_gpu_open(self._procfs, pid) for pid in distinct)
        state = hash((frozenset((pid, signatures[pid]) for pid in distinct), device_open, has_too_many))
        if state == self._last:
            self.processes = self.processes and self._with_loaded(signatures)
            return None
        self._last = state
        by_pid = {pid: program for pid in distinct if (program := process.program_of(self._procfs, pid))}
        self._loaded = {pid: Loaded(_oldest_major(program), program.fingerprint) for pid, program in by_pid.items()}
        self.processes = self._with_loaded(signatures) if by_pid else None
        found = by_pid.values()
        # setproctitle, which vLLM and Ray use, writes over the environment that /proc shows.
        programs = [
            p if p.get("PATH") or not launch.variables else p._replace(variables=launch.variables) for p in found
        ] or [launch]
        kept, has_dropped_cuda = _most_telling(programs)
        left_out = None
        if has_too_many:
            left_out = f"it has more than {MAX_PROCESSES} processes"
        elif has_dropped_cuda:
            left_out = f"it runs more than {MAX_PROGRAMS} different programs that may use CUDA"
        elif any(program.maps_more for program in programs):
            left_out = "one of its processes has too many libraries or mappings to read"
        use = driver_use_of(programs, device_open)
        return ProcessSample(kept, use, hide_gpus(programs), device_choices(programs), left_out)

    def _with_loaded(self, signatures: dict[int, tuple[bytes, ...]]) -> dict[int, Loaded]:
        """A process that was not read is taken to be like one that has its signature."""
        alike = {signatures.get(pid): loaded for pid, loaded in self._loaded.items()}
        return {pid: self._loaded.get(pid) or alike.get(signature, Loaded()) for pid, signature in signatures.items()}


def _oldest_major(program: Program) -> int | None:
    return min((cuda.major for cuda in map(cuda_in_name, program.maps("libcudart")) if cuda), default=None)


def _most_telling(programs: list[Program]) -> tuple[tuple[Program, ...], bool]:
    """The first, one for each use of CUDA and each Python environment, then others. Also whether one was left out."""
    uses: dict[object, Program] = {}
    pythons: dict[object, Program] = {}
    for program in programs:
        if cuda := program.maps("libcud"):
            uses.setdefault((program.executable, frozenset(cuda)), program)
        elif PYTHON_NAME.fullmatch(posixpath.basename(program.executable or "")):  # it may yet import a framework
            environment = (program.executable, *program.arguments[:1], *map(program.get, _PYTHON_VARIABLES))
            pythons.setdefault(environment, program)
    needed = dict.fromkeys((programs[0], *uses.values(), *pythons.values()))
    others = sorted(programs, key=lambda program: not program.maps("libcud"))
    return tuple(dict.fromkeys((*needed, *others)))[:MAX_PROGRAMS], len(needed) > MAX_PROGRAMS
