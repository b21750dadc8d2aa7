"""What each workload did during some time, and what a node had before a change."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Collection
from typing import Any

from cudafloor.decisions.evidence import Placed, Record
from cudafloor.facts.versions import DriverVersion
from cudafloor.fleet.prometheus.chunks import fetch_lacking
from cudafloor.fleet.prometheus.client import Client, Sample
from cudafloor.fleet.prometheus.scope import Scope, batches, own_label, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import Contents, Incomplete, StoredHost

_FIELD_LABEL = "cudafloor_field"
_FIELDS = {
    "is_running": ("", Metric.WORKLOAD_RUNNING),
    "scrapes": ("sum_over_time", Metric.WORKLOAD_RUNNING),
    "failures": ("last_over_time", Metric.WORKLOAD_RECENT_FAILURES),
    "most_failures": ("max_over_time", Metric.WORKLOAD_RECENT_FAILURES),
    "mean_failures": ("avg_over_time", Metric.WORKLOAD_RECENT_FAILURES),
    "failed_runs": ("max_over_time", Metric.WORKLOAD_FAILED_RUNS),
    "last_failure": ("max_over_time", Metric.WORKLOAD_LAST_FAILURE_TIMESTAMP_SECONDS),
    "has_context": ("last_over_time", Metric.WORKLOAD_GPU_IN_USE),
    "scrapes_watched": ("count_over_time", Metric.WORKLOAD_GPU_IN_USE),
    "scrapes_with_context": ("sum_over_time", Metric.WORKLOAD_GPU_IN_USE),
    "contexts_lost": ("resets", Metric.WORKLOAD_GPU_IN_USE),
}


def records_of(client: Client, scope: Scope, workloads: Collection[Placed], seconds: float, now: float) -> list[Record]:
    """One for each of the workloads of which the metrics say anything in that time."""
    if scope.nodes:
        expressions = [" or ".join(_asked(scope, field, seconds) for field in _FIELDS)] if workloads else []
        answer = [sample for expression in expressions for sample in client.vector(expression, now)]
    else:
        answer = [
            each
            for names in batches(w.name for _, w in workloads)
            for each in _by_name(client, scope, names, seconds, now)
        ]
    values: dict[tuple[str, ...], dict[str, float]] = collections.defaultdict(dict)
    for sample in answer:
        labels = sample.labels
        own = values[_key(scope.node(labels), own_label(labels, "runtime"), own_label(labels, "workload"))]
        own[labels[_FIELD_LABEL]] = max(sample.value, own.get(labels[_FIELD_LABEL], 0))
    found = ((placed, values.get(_key(placed[0], placed[1].runtime, placed[1].name))) for placed in workloads)
    return [_record(placed, own) for placed, own in found if own]


def _by_name(client: Client, scope: Scope, names: Collection[str], seconds: float, now: float) -> list[Sample]:
    """A query has a limited length. Where a target has a label `workload` too, Prometheus renames ours."""
    asked = (
        _asked(scope, field, seconds, **{label: names})
        for label in ("workload", "exported_workload")
        for field in _FIELDS
    )
    return [sample for expression in asked for sample in client.vector(expression, now)]


def booted_at(client: Client, scope: Scope, now: float) -> float:
    """Of the scope's one node, or 0 if it does not say."""
    uptime = scope.select(Metric.UPTIME_SECONDS)
    return max((each.value for each in client.vector(f"timestamp({uptime}) - {uptime}", now)), default=0)


def nodes_with(
    client: Client, scope: Scope, contents: Contents, models: tuple[str, ...], seconds: float, now: float
) -> set[str]:
    """Those that had these GPU models in that time."""
    series = f"last_over_time({scope.select(Metric.CARD_HOST)}[{window(seconds)}])"
    hosts = [(scope.node(each.labels), StoredHost.read(each.labels, 0)) for each in client.vector(series, now)]
    fetch_lacking(client, scope, contents, (host.hash for _, host in hosts), seconds, now)
    found = set()
    for node, host in hosts:
        with contextlib.suppress(Incomplete):
            found |= {node} if contents.host(host).host.gpu_models == models else set()
    return found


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


def _asked(scope: Scope, field: str, seconds: float, **one_of: Collection[str]) -> str:
    function, metric = _FIELDS[field]
    series = scope.select(metric, **one_of)
    values = f"{function}({series}[{window(seconds)}])" if function else series
    return f'label_replace({values}, "{_FIELD_LABEL}", "{field}", "", "")'


def _key(*labels: str) -> tuple[str, ...]:
    return tuple(label.lower() for label in labels)


def _record(placed: Placed, values: dict[str, float]) -> Record:
    is_running, has_context = values.get("is_running"), values.get("has_context")
    numbers: dict[str, Any] = {
        field: value for field, value in values.items() if field not in ("is_running", "has_context")
    }
    record = Record(
        *placed,
        is_listed=is_running is not None,
        is_running=bool(is_running),
        has_context=None if has_context is None else has_context > 0,
    )
    return record._replace(**numbers)
