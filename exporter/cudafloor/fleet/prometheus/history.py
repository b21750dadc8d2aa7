"""The workloads that have left their nodes: each one's latest bundle, and when it was last seen."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cudafloor.decisions.evidence import Placed, Seen
from cudafloor.fleet.prometheus.client import Client, Sample
from cudafloor.fleet.prometheus.scope import Scope, batches, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import GROUPED_LABEL, HASH_LABEL, NAME_LABEL, StoredWorkload

_T = TypeVar("_T")
_QUERIES_AT_ONCE = 4
# Steps times series. Prometheus takes about two seconds for each million.
_MAX_POINTS = 1_500_000
_FEWEST_STEPS, _MOST_STEPS = 24, 1440


def groups_within(client: Client, scope: Scope, seconds: float, now: float) -> set[Placed]:
    """Every group of that time, and perhaps older ones. It reads no samples: a fleet's day has millions."""
    selectors = (scope.select(Metric.CARD_GROUP), scope.select(Metric.CARD_WORKLOAD, **{GROUPED_LABEL: [""]}))
    answer = (labels for selector in selectors for labels in client.series(selector, now - seconds, now))
    return {(scope.node(labels), StoredWorkload.read(labels).group) for labels in answer}


def members_of(client: Client, scope: Scope, groups: Collection[Placed], seconds: float, now: float) -> set[Placed]:
    """The workloads that were in those groups in that time, and perhaps before."""
    selectors = (
        scope.select(Metric.CARD_WORKLOAD, **{HASH_LABEL: each}) for each in batches(g.hash for _, g in groups)
    )
    answer = (labels for selector in selectors for labels in client.series(selector, now - seconds, now))
    listed = ((scope.node(labels), StoredWorkload.read(labels)) for labels in answer)
    return {(node, workload) for node, workload in listed if (node, workload.group) in groups}


def seen_within(
    client: Client, scope: Scope, seconds: float, now: float, **one_of: Collection[str]
) -> dict[Placed, bool]:
    """Every workload series of that time, and whether it ran in it."""
    series = f"{scope.select(Metric.CARD_WORKLOAD, **one_of)}[{window(seconds)}]"
    answer = client.vector(f"max {scope.by(Metric.CARD_WORKLOAD)} (max_over_time({series}))", now)
    return {(scope.node(each.labels), StoredWorkload.read(each.labels)): each.value > 0 for each in answer}


def departed(
    client: Client, scope: Scope, seen: Collection[Placed], present: Iterable[Placed], seconds: float, now: float
) -> list[Seen]:
    """The latest bundle on each node of the names in `seen`, unless that name is `present` there."""
    here = set(map(_identity, present))
    gone = [placed for placed in seen if _identity(placed) not in here]
    if not gone:
        return []
    step = math.ceil(seconds / min(max(_MAX_POINTS // len(gone), _FEWEST_STEPS), _MOST_STEPS))
    times = _last_steps(client, scope, gone, step, seconds, now)
    latest = _latest((placed for placed in times if _identity(placed) not in here), times)
    if tied := [placed for bundles in latest if len(bundles) > 1 for placed in bundles]:
        earliest = min(times[placed] for placed in tied) - step
        times |= last_samples(client, scope, tied, now - earliest, now)
        latest = _latest((placed for bundles in latest for placed in bundles), times)
    return [Seen(*placed, min(times[placed], now)) for bundles in latest for placed in bundles]


def _last_steps(
    client: Client, scope: Scope, gone: Collection[Placed], step: int, seconds: float, now: float
) -> dict[Placed, float]:
    """The end of the last step in which each has a sample.

    PromQL has no stable function for the time of a range's last sample. `timestamp` of a function is
    the step's own time, and counting over each step finds even a series that was scraped once.
    Prometheus 2 counts a sample on the very edge of two steps in both.
    """

    def ask(series: str) -> list[Sample]:
        steps = f"timestamp(count_over_time({series}[{step}s]))[{window(seconds + step)}:{step}s]"
        return client.vector(f"max {scope.by(Metric.CARD_WORKLOAD)} (max_over_time({steps}))", now + step)

    answer = _ask_by_name(ask, scope, gone)
    return {(scope.node(each.labels), StoredWorkload.read(each.labels)): each.value for each in answer}


def last_samples(
    client: Client, scope: Scope, tied: Collection[Placed], seconds: float, now: float
) -> dict[Placed, float]:
    answer = _ask_by_name(lambda series: client.matrix(f"{series}[{window(seconds)}]", now), scope, tied)
    in_order = sorted(answer, key=lambda each: each.points[-1])
    found = {(scope.node(each.labels), StoredWorkload.read(each.labels)): each.points[-1][0] for each in in_order}
    return {placed: found[placed] for placed in tied if placed in found}


def _ask_by_name(ask: Callable[[str], list[_T]], scope: Scope, placed: Collection[Placed]) -> list[_T]:
    """Asks for these workloads alone. Those that still run have a whole day of samples each, which is slow to read."""
    selectors = [
        scope.select(Metric.CARD_WORKLOAD, **{NAME_LABEL: each}) for each in batches(w.name for _, w in placed)
    ]
    with ThreadPoolExecutor(_QUERIES_AT_ONCE) as pool:
        return [each for answer in pool.map(ask, selectors) for each in answer]


def _latest(placed: Iterable[Placed], times: dict[Placed, float]) -> list[list[Placed]]:
    """For each workload, the bundles that share its last time."""
    groups = collections.defaultdict(list)
    for each in placed:
        groups[_identity(each)].append(each)
    lasts = (max(times[each] for each in group) for group in groups.values())
    return [[each for each in group if times[each] == last] for group, last in zip(groups.values(), lasts, strict=True)]


def _identity(placed: Placed) -> tuple[str, str, str]:
    return placed[0], placed[1].runtime, placed[1].name
