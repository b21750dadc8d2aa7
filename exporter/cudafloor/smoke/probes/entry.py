"""Where a probe starts."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import signal

from cudafloor.smoke.probes import driver_api, jax_devices, pytorch, tensorrt_engine
from cudafloor.smoke.probes.steps import Stopped, emit

_PROBES = {"driver": driver_api.run, "torch": pytorch.run, "jax": jax_devices.run, "tensorrt": tensorrt_engine.run}


def main(probe: str, seconds: str) -> None:
    # Killing `docker exec` leaves its process running, so the probe keeps the deadline too.
    signal.alarm(int(seconds))
    emit(started=True)
    if probe == "driver" or importlib.util.find_spec(probe):
        with contextlib.suppress(Stopped):
            _PROBES[probe]()
    emit(finished=True)
    os._exit(0)  # a framework's own teardown can hang on a broken driver
