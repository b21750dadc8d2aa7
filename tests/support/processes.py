"""Starting programs, waiting for them, and stopping them again."""

import contextlib
import socket
import subprocess
import sys
import time
from pathlib import Path

CUDAFLOOR = str(Path(sys.executable).with_name("cudafloor"))


def cudafloor(*arguments, **options):
    return subprocess.run([CUDAFLOOR, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=40):
    """What `check` returns, once that is true. The limit only ends a test that would never pass."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            assert result, f"still {result!r} after {seconds} s"
            return result
        except (AssertionError, OSError, LookupError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.05)


@contextlib.contextmanager
def running(command, log, grace=20, **options):
    with open(log, "ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(grace)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
