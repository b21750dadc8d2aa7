"""A gate's verdict in a terminal."""

from __future__ import annotations

from rich.text import Text

from cudafloor.decisions.report import Gate
from cudafloor.inputs.text import counted, first_few
from cudafloor.render.terminal import show, status_text

_MOST_IMAGES = 8


def print_gate(report: Gate) -> None:
    lines = [f"{problem.reason}: {problem.message}" for problem in report.problems] or [report.why]
    if report.gpu_workloads and report.gpu_workloads_in_use is not None:
        lines.append(
            f"{counted(report.gpu_workloads, 'GPU workload')} ran, and {report.gpu_workloads_in_use} used a GPU"
        )
    if report.idle_images:
        lines.append(f"used a GPU before the change, and not since: {first_few(report.idle_images, _MOST_IMAGES)}")
    show(*(Text(f"{report.node}: {line}") for line in lines), Text("Status: ", "bold") + status_text(report.status))
