"""One reading of the host, in a child with a deadline.

A read of the driver's files in procfs can hang in the kernel, and a process with such a thread cannot even exit.
"""

from __future__ import annotations

import contextlib
import json
import signal
import sys
import threading

import msgspec

from cudafloor.facts.host import Host
from cudafloor.host.nvml import PENDING, NvmlSettings
from cudafloor.inputs.reading import convert
from cudafloor.system import child
from cudafloor.system.paths import Paths

_SECONDS_BESIDE_NVML = 3.0


def read_host_once(paths: Paths, expected_gpus: int | None, nvml: NvmlSettings, seconds: float) -> Host | None:
    """The last result that the child had by the deadline, or None if it had none."""
    arguments = (paths, expected_gpus, nvml_seconds_within(seconds, nvml))
    reader = child.start_module(__name__, json.dumps(arguments))
    try:
        output, _ = child.output_of(reader, seconds)
    finally:
        child.stop(reader)
    whole_lines = output.split(b"\n")[:-1]
    return convert(json.loads(whole_lines[-1]), Host) if whole_lines else None


def nvml_seconds_within(seconds: float, nvml: NvmlSettings) -> float:
    """Return NVML's share of a deadline. The child must still be there to stop a hung probe."""
    return min(nvml.timeout or seconds, seconds - _SECONDS_BESIDE_NVML)


def _print_until_settled(paths: Paths, expected_gpus: int | None, nvml_seconds: float) -> None:
    from cudafloor.host.reader import HostReader  # only the child needs it

    answered = threading.Event()
    reader = HostReader(paths, expected_gpus, NvmlSettings(timeout=nvml_seconds), answered.set)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the probe does not outlive us
    with contextlib.closing(reader):
        while True:
            host = reader.read()
            print(json.dumps(msgspec.to_builtins(host, enc_hook=str)), flush=True)
            if host.nvml_error != PENDING:
                return
            answered.wait()
            answered.clear()


if __name__ == "__main__":
    given_paths, expected, timeout = json.loads(sys.argv[1])
    _print_until_settled(Paths(*given_paths), expected, timeout)
