"""Which of a node's workloads were seen to hold a CUDA context."""

from __future__ import annotations

from typing import NamedTuple

from cudafloor.fleet.prometheus.chunks import fetch_lacking
from cudafloor.fleet.prometheus.client import Client
from cudafloor.fleet.prometheus.history import seen_within
from cudafloor.fleet.prometheus.scope import Scope, own_label, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import Contents


class GpuUse(NamedTuple):
    """Those that used a GPU at some time."""

    workloads: int
    images: frozenset[str]


def gpu_use(client: Client, scope: Scope, contents: Contents, seconds: float, until: float) -> GpuUse | None:
    """None where the exporter said nothing of any workload's use. Raises Incomplete."""
    answer = client.vector(f"max_over_time({scope.select(Metric.WORKLOAD_GPU_IN_USE)}[{window(seconds)}])", until)
    if not answer:
        return None
    names = {(own_label(each.labels, "runtime"), own_label(each.labels, "workload")) for each in answer if each.value}
    seen = seen_within(client, scope, seconds, until) if names else {}
    users = [workload for _, workload in seen if (workload.runtime, workload.name) in names]
    fetch_lacking(client, scope, contents, (workload.hash for workload in users), seconds, until)
    return GpuUse(len(names), frozenset(each.image_of(contents.bundle(each.hash)) for each in users))
