"""How soon and how surely a container is seen, and what many starts leave behind."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.busy_node import BusyNode
from benchmarks.figures import Figure, percentile, resting_mb
from tests.support.processes import eventually


def figures(node: BusyNode) -> Iterator[Figure]:
    with node.exporter() as exporter:
        waits = []
        for number in range(20):
            time.sleep(4 if number % 4 == 1 else 0)  # so that some find no reader running
            series = f'cudafloor_workload_floor_satisfied{{container="late-{number}"'
            node.run(f"late-{number}", number, "exec sleep 20", "-d")
            began = time.monotonic()
            eventually(lambda series=series: series in exporter.get("/metrics").text)
            waits.append(time.monotonic() - began)
        shown = f"{percentile(waits, 0.5):.2f} and {max(waits):.2f} s"
        yield Figure("From a container's start to its verdict, median and worst of 20", shown, is_met=max(waits) <= 2)
        for number in range(100):
            node.run(f"brief-{number}", number, "sleep 0.3; exit 1", "--rm")
        time.sleep(3)
        judged = exporter.metrics().find("workload_floor_satisfied")
        seen = sum(sample.labels["workload"].startswith("brief-") for sample in judged)
        yield Figure("Containers that live 0.3 s and are judged", f"{seen} of 100", is_met=seen >= 99)


def churn(node: BusyNode, starts: int) -> Iterator[Figure]:
    """Half of them fail under one of 50 names, and half end well under a name of their own."""

    def start(number: int) -> None:
        name, code = (f"looping-{number % 100}", 1) if number % 4 < 2 else (f"once-{number}", 0)
        node.run(name, number, f"exit {code}", "--rm")

    with node.exporter() as exporter, ThreadPoolExecutor(3) as pool:
        states = []
        for numbers in (range(starts // 10), range(starts // 10, starts)):
            list(pool.map(start, numbers))
            time.sleep(40)
            states.append((resting_mb(exporter.process.pid), len(os.listdir(f"/proc/{exporter.process.pid}/fd"))))
    (early, early_files), (late, late_files) = states
    shown = f"{early:.1f} and {late:.1f} MB; {early_files} and {late_files} open files"
    yield Figure(f"Memory after {starts // 10:,} and {starts:,} container starts", shown, is_met=late <= early * 1.05)
