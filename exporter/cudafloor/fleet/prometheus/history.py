"""The workloads that have left their nodes: each one's latest bundle, and when it was last seen."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cudafloor.decisions.evidence import Seen
from cudafloor.fleet.prometheus.client import Client, Sample
from cudafloor.fleet.prometheus.scope import MAX_PATTERN_BYTES, Scope, pattern_bytes, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import NAME_LABEL, StoredWorkload

_T = TypeVar("_T")
_QUERIES_AT_ONCE = 4
_Placed = tuple[str, StoredWorkload]
# Steps times series. Prometheus takes about two seconds for each million.
_MAX_POINTS = 1_500_000
_FEWEST_STEPS, _MOST_STEPS = 24, 1440


def listed_within(client: Client, scope: Scope, seconds: float, now: float) -> set[_Placed]:
    """Every workload series of that time, and perhaps older ones. It reads no samples: a fleet's day has millions."""
    answer = client.series(scope.select(Metric.CARD_WORKLOAD), now - seconds, now)
    return {(scope.node(labels), StoredWorkload.read(labels)) for labels in answer}


def seen_within(client: Client, scope: Scope, seconds: float, now: float) -> dict[_Placed, bool]:
    """Every workload series of that time, and whether it ran in it."""
    series = f"{scope.select(Metric.CARD_WORKLOAD)}[{window(seconds)}]"
    answer = client.vector(f"max {scope.by(Metric.CARD_WORKLOAD)} (max_over_time({series}))", now)
    return {(scope.node(each.labels), StoredWorkload.read(each.labels)): each.value > 0 for each in answer}


def departed(
    client: Client, scope: Scope, seen: Collection[_Placed], present: Iterable[_Placed], seconds: float, now: float
) -> list[Seen]:
    """Of `seen`, those that have a sample in that time, and whose name is not `present`."""
    here = set(map(_identity, present))
    gone = [placed for placed in seen if _identity(placed) not in here]
    if not gone:
        return []
    names = {workload.name for _, workload in gone}
    selected = sum(workload.name in names for _, workload in seen)
    step = math.ceil(seconds / min(max(_MAX_POINTS // selected, _FEWEST_STEPS), _MOST_STEPS))
    times = _last_steps(client, scope, gone, step, seconds, now)
    latest = _latest(times, times)
    if tied := [placed for bundles in latest if len(bundles) > 1 for placed in bundles]:
        earliest = min(times[placed] for placed in tied) - step
        times |= _last_samples(client, scope, tied, now - earliest, now)
        latest = _latest((placed for bundles in latest for placed in bundles), times)
    return [Seen(*placed, min(times[placed], now)) for bundles in latest for placed in bundles]


def _last_steps(
    client: Client, scope: Scope, gone: Collection[_Placed], step: int, seconds: float, now: float
) -> dict[_Placed, float]:
    """The end of the last step in which each has a sample.

    PromQL has no stable function for the time of a range's last sample. `timestamp` of a function is
    the step's own time, and counting over each step finds even a series that was scraped once.
    Prometheus 2 counts a sample on the very edge of two steps in both.
    """

    def ask(series: str) -> list[Sample]:
        steps = f"timestamp(count_over_time({series}[{step}s]))[{window(seconds + step)}:{step}s]"
        return client.vector(f"max {scope.by(Metric.CARD_WORKLOAD)} (max_over_time({steps}))", now + step)

    answer = _ask_by_name(ask, scope, gone)
    found = {(scope.node(each.labels), StoredWorkload.read(each.labels)): each.value for each in answer}
    return {placed: found[placed] for placed in gone if placed in found}


def _last_samples(
    client: Client, scope: Scope, tied: Collection[_Placed], seconds: float, now: float
) -> dict[_Placed, float]:
    answer = _ask_by_name(lambda series: client.matrix(f"{series}[{window(seconds)}]", now), scope, tied)
    in_order = sorted(answer, key=lambda each: each.points[-1])
    found = {(scope.node(each.labels), StoredWorkload.read(each.labels)): each.points[-1][0] for each in in_order}
    return {placed: found[placed] for placed in tied if placed in found}


def _ask_by_name(ask: Callable[[str], list[_T]], scope: Scope, placed: Collection[_Placed]) -> list[_T]:
    """Asks for these workloads alone. Those that still run have a whole day of samples each, which is slow to read."""
    batches = _batches(sorted({workload.name for _, workload in placed}))
    selectors = [scope.select(Metric.CARD_WORKLOAD, **{NAME_LABEL: names}) for names in batches]
    with ThreadPoolExecutor(_QUERIES_AT_ONCE) as pool:
        return [each for answer in pool.map(ask, selectors) for each in answer]


def _batches(names: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for name in names:
        needed = pattern_bytes(name)
        if batch and size + needed > MAX_PATTERN_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(name)
        size += needed
    yield batch


def _latest(placed: Iterable[_Placed], times: dict[_Placed, float]) -> list[list[_Placed]]:
    """For each workload, the bundles that share its last time."""
    groups = collections.defaultdict(list)
    for each in placed:
        groups[_identity(each)].append(each)
    lasts = (max(times[each] for each in group) for group in groups.values())
    return [[each for each in group if times[each] == last] for group, last in zip(groups.values(), lasts, strict=True)]


def _identity(placed: _Placed) -> tuple[str, str, str]:
    return placed[0], placed[1].runtime, placed[1].name
