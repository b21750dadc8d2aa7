"""Queries NVML: rarely, in a child process with a deadline, and never twice at once."""

from __future__ import annotations

import json
import subprocess
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from cudafloor.facts.host import Gpu
from cudafloor.facts.value import Value
from cudafloor.facts.versions import CudaVersion
from cudafloor.host.driver import Library, Module
from cudafloor.host.hang import HangTimer
from cudafloor.host.pci import PciGpu
from cudafloor.inputs.reading import convert
from cudafloor.system import child
from cudafloor.system.health import HealthRecord

PENDING, HUNG, CRASHED = "Pending", "Hung", "Crashed"
NO_DEVICES = "NoDeviceAccess"
NO_DRIVER = ("DriverNotLoaded", "LibraryNotFound")
# Without persistence mode the driver takes one to five seconds to wake each GPU.
SECONDS_TO_WAKE = 5.0
_SLEEPING_GPUS_FACTOR = 3
_FIRST_RETRY_SECONDS = 4.0
_SLOW_ADVICE = "if it is only slow, raise nvml.timeout in the config, or turn persistence mode on"


class NvmlSettings(NamedTuple):
    interval: float = 60.0
    timeout: float | None = None

    def deadline(self, gpus: int) -> float:
        return self.timeout or max(10.0, 5 + (SECONDS_TO_WAKE + 1) * gpus)


class Question(NamedTuple):
    """What NVML's answer depends on. When that changes, the last answer no longer holds."""

    module: Module | None
    library: Library | None
    gpus: tuple[PciGpu, ...]
    lacks_devices: bool = False
    """We run in a container that may not open the driver's devices, so an error says nothing of the driver."""


class Answer(Value, frozen=True):
    error: str | None = None
    driver: str | None = None
    cuda: CudaVersion | None = None
    gpus: tuple[Gpu, ...] = ()
    contexts: frozenset[int] = frozenset()
    """The processes that hold a CUDA context."""


class Nvml:
    def __init__(self, settings: NvmlSettings, on_answer: Callable[[], None]) -> None:
        self.record = HealthRecord("nvml")
        self.hang = HangTimer()
        self._settings = settings
        self._on_answer = on_answer
        self._lock = threading.Lock()
        self._answer = Answer(PENDING)
        self._question: Question | None = None
        self._due = 0.0
        self._troubled = 0
        self._asking = False
        self._child: subprocess.Popen[bytes] | None = None

    def answer(self, question: Question) -> Answer:
        """The last answer to this question. Never waits; asks again if that is due."""
        with self._lock:
            if question != self._question:
                self._question, self._due, self._troubled = question, 0.0, 0
                self._answer = self._answer if self._is_stuck() else Answer(PENDING)
                self.record.outdated()
            if time.monotonic() >= self._due and not self._asking and not self._is_stuck():
                threading.Thread(target=self._ask, args=(question,), name="nvml", daemon=True).start()
                self._asking = True  # only now: at a limit on processes, there is no thread
            return self._answer

    def ask_again(self) -> None:
        with self._lock:
            self._due, self._troubled = 0.0, 0

    def forget(self) -> None:
        """There is no driver to ask, which is no failure of this collector."""
        with self._lock:
            self._question = None
            self.hang.answered()
            self.record.succeeded(0.0)

    def close(self) -> None:
        if self._child:
            child.stop(self._child)

    def _is_stuck(self) -> bool:
        return not self._asking and self._child is not None and self._child.poll() is None

    def _ask(self, question: Question) -> None:
        began, began_at = time.monotonic(), time.time()
        deadline = self._settings.deadline(len(question.gpus))
        answer = self._run(question.library.path if question.library else None, deadline)
        if question.lacks_devices and question.module and answer.error not in (None, HUNG):
            answer = Answer(NO_DEVICES)
        duration = time.monotonic() - began
        with self._lock:
            self._asking = False
            if answer.error == HUNG:
                self.hang.unanswered(began)
            else:
                self.hang.answered()
            if question == self._question:
                if _working(answer) < _working(self._answer):
                    self._troubled = 0
                self._answer = answer
                self._due = time.monotonic() + self._pause_after(answer, len(question.gpus))
                if answer.error in (None, NO_DEVICES) or (answer.error in NO_DRIVER and not question.module):
                    self.record.succeeded(duration, began_at)
                elif answer.error == HUNG:
                    self.record.failed(f"NVML gave no answer within {deadline:g} s; {_SLOW_ADVICE}", duration)
                else:
                    self.record.failed(f"NVML says {answer.error}", duration)
        self._on_answer()

    def _run(self, library: str | None, deadline: float) -> Answer:
        try:
            self._child = child.start_module("cudafloor.host.nvml_child", *filter(None, [library]))
            output, finished = child.output_of(self._child, deadline)
            child.stop(self._child)
            return convert(json.loads(output), Answer) if finished else Answer(HUNG)
        except (OSError, ValueError):
            return Answer(CRASHED)

    def _pause_after(self, answer: Answer, gpus_on_bus: int) -> float:
        interval = self._settings.interval
        if any(gpu.persistence_mode is False for gpu in answer.gpus):
            interval *= _SLEEPING_GPUS_FACTOR
        is_settling = any(gpu.fabric_state in ("not_started", "in_progress") for gpu in answer.gpus)
        # A GPU's error may be temporary, and an alert must not fire on a single answer.
        is_short = not answer.error and _working(answer) < max(gpus_on_bus, len(answer.gpus))
        if not is_settling and not is_short and answer.error in (None, HUNG, NO_DEVICES):
            self._troubled = 0
            return interval
        self._troubled = min(self._troubled + 1, 16)
        return min(interval, _FIRST_RETRY_SECONDS * 2.0 ** (self._troubled - 1))


def _working(answer: Answer) -> int:
    return sum(not gpu.lost for gpu in answer.gpus)
