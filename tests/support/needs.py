"""What a test needs of the machine. Lacking it skips the test; conftest.py makes that a failure in CI."""

import contextlib
import fcntl
import functools
import os
import shutil

import pytest

_FOR_GOOD = contextlib.ExitStack()


def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@functools.cache
def sole_use_of_containers():
    """An exporter sees every container in its PID namespace, so two test runs there take turns. Held to the end."""
    _FOR_GOOD.enter_context(sole_use_of(f"containers-{os.stat('/proc/self/ns/pid').st_ino}"))


@contextlib.contextmanager
def sole_use_of(name):
    """Of something that the whole machine shares, such as an address or a cgroup."""
    root()
    with open(f"/run/lock/cudafloor-tests-{name}", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def program(name):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]))
    if not path:
        pytest.skip(f"needs the program {name}")
    return path
