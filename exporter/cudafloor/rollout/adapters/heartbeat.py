"""What goes on beside a run's steps: the renewal of its silences, and the lines about nodes that wait."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from cudafloor.rollout.adapters.real import real_ports
from cudafloor.rollout.ports import Ports
from cudafloor.rollout.screen import progress
from cudafloor.rollout.steps.renewal import renew_silences


def start_heartbeat(directory: Path) -> None:
    """Renew the silences from a process of its own, since no step of ours runs during the site's own tasks.

    It has a session of its own, because Ansible ends a worker's whole process group.
    """
    nothing = subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", __name__, str(directory)]
    subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)


@contextlib.contextmanager
def reminding(ports: Ports, interval: float) -> Iterator[None]:
    """From a thread, since a step may wait inside one call for an hour."""
    is_over = threading.Event()

    def keep_reminding() -> None:
        while not is_over.wait(interval / 20):
            progress.remind(ports, interval)

    thread = threading.Thread(target=keep_reminding, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


if __name__ == "__main__":
    with contextlib.suppress(FileNotFoundError):  # Ansible removes the directory when it ends
        renew_silences(real_ports(Path(sys.argv[1]), print))
