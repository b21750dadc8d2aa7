"""Fetches the card data that the hashes identify."""

from __future__ import annotations

from collections.abc import Iterable

from cudafloor.fleet.prometheus.client import Client
from cudafloor.fleet.prometheus.scope import Scope, batches, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import HASH_LABEL, Contents

_DISTINCT = f"count by ({','.join(Metric.CARD_CHUNK.labels)})"


def fetch_current(client: Client, scope: Scope, contents: Contents, now: float) -> None:
    for sample in client.vector(f"{_DISTINCT} ({scope.select(Metric.CARD_CHUNK)})", now):
        contents.add(sample.labels)


def fetch_lacking(
    client: Client, scope: Scope, contents: Contents, hashes: Iterable[str], seconds: float, now: float
) -> None:
    """Only by hash: every node holds the same chunks, and a day of all of them is slow to read."""
    for lacking in batches(contents.lacking(hashes)):
        series = scope.select(Metric.CARD_CHUNK, **{HASH_LABEL: lacking})
        for sample in client.vector(f"{_DISTINCT} (last_over_time({series}[{window(seconds)}]))", now):
            contents.add(sample.labels)
