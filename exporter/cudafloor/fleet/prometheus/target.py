"""How Prometheus scrapes one node."""

from __future__ import annotations

from typing import NamedTuple

from cudafloor.fleet.prometheus.client import Client
from cudafloor.fleet.prometheus.scope import Scope
from cudafloor.fleet.prometheus.scrapes import scrape_interval
from cudafloor.metrics.catalogue import Metric


class ScrapeTarget(NamedTuple):
    labels: dict[str, str]
    """Those that the node's series and alerts have in common. Empty while it is not scraped."""
    interval: float | None


def target_of(client: Client, scope: Scope) -> ScrapeTarget:
    """`scope` has one node. Raises NoAnswer."""
    now = client.now()
    samples = client.vector(scope.select(Metric.BUILD_INFO), now)
    labels = samples[0].labels if samples else {}
    own = [f"exported_{name}" if f"exported_{name}" in labels else name for name in Metric.BUILD_INFO.labels]
    shared = {name: value for name, value in labels.items() if name not in ("__name__", scope.replica_label, *own)}
    return ScrapeTarget(shared, scrape_interval(client, scope, now))
