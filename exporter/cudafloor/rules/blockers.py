"""What stands between a node and another driver."""

from __future__ import annotations

from typing import NamedTuple

from cudafloor.card.finding import Status
from cudafloor.card.model import Card
from cudafloor.card.versions import DriverVersion
from cudafloor.rules.gpus import refusal
from cudafloor.rules.judge import judge_workload
from cudafloor.rules.situation import given_gpus
from cudafloor.rules.tables import Tables
from cudafloor.rules.what_if import with_driver


class Blockers(NamedTuple):
    failing: int
    unknown: int


def blockers(judged: Card, version: DriverVersion, tables: Tables) -> Blockers:
    """Of the GPU workloads that do not fail now, those that would on this driver, or might."""
    moved = with_driver(judged, version, tables)
    failing = unknown = 0
    for now, then in zip(judged.workloads or (), moved.workloads or (), strict=True):
        if not now.gpu_access or now.status is Status.FAILS:
            continue
        status = judge_workload(then, moved.host, tables).status
        loses_gpu = any(
            refusal(gpu, moved.host, tables) and not refusal(gpu, judged.host, tables)
            for gpu in given_gpus(judged.host, now).gpus
        )
        if status is Status.FAILS or loses_gpu:
            failing += 1
        elif status is Status.UNKNOWN:
            unknown += 1
    return Blockers(failing, unknown)
