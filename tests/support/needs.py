"""What a test needs of the machine. Lacking it skips the test; conftest.py makes that a failure in CI."""

import fcntl
import functools
import os
import shutil
import tempfile

import pytest


def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@functools.cache
def sole_use_of_containers():
    """An exporter sees every container on the machine, so two test runs take turns. Held until this one ends."""
    root()
    lock = os.open(os.path.join(tempfile.gettempdir(), "cudafloor-tests.lock"), os.O_CREAT | os.O_RDWR)
    fcntl.flock(lock, fcntl.LOCK_EX)


def program(name):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]))
    if not path:
        pytest.skip(f"needs the program {name}")
    return path
