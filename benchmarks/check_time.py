"""`check` on a real torch environment, against asking torch."""

from __future__ import annotations

import statistics
import subprocess
import time
from collections.abc import Iterator

from benchmarks.figures import Figure
from tests.support import downloads
from tests.support.processes import CUDAFLOOR


def _seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def figures() -> Iterator[Figure]:
    environment = downloads.venv("torch==2.14.1")
    commands = (
        [CUDAFLOOR, "check", "--driver", "580.95.05", "--gpu", "H100", str(environment)],
        [f"{environment}/bin/python", "-c", "import torch; torch.cuda.is_available()"],
    )
    _, *rounds = [list(map(_seconds, commands)) for _ in range(11)]  # the first warms the caches, bytecode too
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("`check` of torch 2.14.1", f"{ours:.2f} s", f"Asking torch: {theirs:.2f} s", ours * 8 <= theirs)
