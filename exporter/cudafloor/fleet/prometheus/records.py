"""What each workload did during some time, and what a node had before a change."""

from __future__ import annotations

import collections
from collections.abc import Collection
from typing import Any

from cudafloor.decisions.evidence import Placed, Record
from cudafloor.facts.versions import DriverVersion
from cudafloor.fleet.prometheus.chunks import fetch_lacking
from cudafloor.fleet.prometheus.client import Client
from cudafloor.fleet.prometheus.scope import Scope, batches, own_label, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import Contents, StoredHost

_FIELD_LABEL = "cudafloor_field"
_FIELDS = {
    "is_running": ("last", Metric.WORKLOAD_RUNNING),
    "scrapes": ("sum", Metric.WORKLOAD_RUNNING),
    "failures": ("last", Metric.WORKLOAD_RECENT_FAILURES),
    "most_failures": ("max", Metric.WORKLOAD_RECENT_FAILURES),
    "mean_failures": ("avg", Metric.WORKLOAD_RECENT_FAILURES),
    "failed_runs": ("max", Metric.WORKLOAD_FAILED_RUNS),
    "has_context": ("last", Metric.WORKLOAD_GPU_IN_USE),
    "scrapes_watched": ("count", Metric.WORKLOAD_GPU_IN_USE),
    "scrapes_with_context": ("sum", Metric.WORKLOAD_GPU_IN_USE),
    "contexts_lost": ("resets", Metric.WORKLOAD_GPU_IN_USE),
}


def records_of(client: Client, scope: Scope, workloads: Collection[Placed], seconds: float, now: float) -> list[Record]:
    """One for each of the workloads of which the metrics say anything in that time."""
    names = [[]] if scope.nodes else batches(workload.name for _, workload in workloads)
    values: dict[tuple[str, ...], dict[str, float]] = collections.defaultdict(dict)
    for batch in names if workloads else ():
        for part in (list(_FIELDS),) if not batch else ([field] for field in _FIELDS):  # a query has a limited length
            for sample in client.vector(" or ".join(_asked(scope, field, batch, seconds) for field in part), now):
                labels = sample.labels
                own = values[_key(scope.node(labels), own_label(labels, "runtime"), own_label(labels, "workload"))]
                own[labels[_FIELD_LABEL]] = max(sample.value, own.get(labels[_FIELD_LABEL], 0))
    found = ((placed, values.get(_key(placed[0], placed[1].runtime, placed[1].name))) for placed in workloads)
    return [_record(placed, own) for placed, own in found if own]


def last_on_another_driver(
    client: Client, scope: Scope, contents: Contents, driver: DriverVersion | None, seconds: float, now: float
) -> float | None:
    """When the scope's one node last had another driver loaded, in that time. Raises Incomplete."""
    answer = client.matrix(f"{scope.select(Metric.CARD_HOST)}[{window(seconds)}]", now)
    hosts = [(each.points[-1][0], StoredHost.read(each.labels, 0)) for each in answer if each.points]
    fetch_lacking(client, scope, contents, (host.hash for _, host in hosts), seconds, now)
    drivers = ((at, contents.host(host).host) for at, host in hosts if not contents.lacking([host.hash]))
    # Once the next driver is installed, workloads fail for that reason alone.
    settled = ((at, host) for at, host in drivers if host.installed_driver in (None, host.loaded_driver))
    return max((at for at, host in settled if host.loaded_driver not in (None, driver)), default=None)


def gpus_gone(client: Client, scope: Scope, seconds: float, now: float) -> list[str]:
    """The GPUs that the scope's one node had in that time, and has no longer."""
    series = scope.select(Metric.GPU_INFO)
    answer = client.vector(f"last_over_time({series}[{window(seconds)}]) unless on (pci_bus_id) {series}", now)
    places = {each.labels.get("pci_bus_id"): own_label(each.labels, "name") or "A GPU" for each in answer}
    return sorted(f"{name} at {address}" for address, name in places.items() if address)


def _asked(scope: Scope, field: str, names: Collection[str], seconds: float) -> str:
    kind, metric = _FIELDS[field]
    function = kind if kind == "resets" else f"{kind}_over_time"
    values = f"{function}({scope.select(metric, workload=names)}[{window(seconds)}])"
    return f'label_replace({values}, "{_FIELD_LABEL}", "{field}", "", "")'


def _key(*labels: str) -> tuple[str, ...]:
    return tuple(label.lower() for label in labels)


def _record(placed: Placed, values: dict[str, float]) -> Record:
    is_running, has_context = values.get("is_running"), values.get("has_context")
    numbers: dict[str, Any] = {
        field: value for field, value in values.items() if field not in ("is_running", "has_context")
    }
    record = Record(*placed, is_running=bool(is_running), has_context=None if has_context is None else has_context > 0)
    return record._replace(**numbers)
