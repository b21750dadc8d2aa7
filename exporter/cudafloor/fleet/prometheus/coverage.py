"""What Prometheus lacks: the scrapes that fail, and the times for which it has no data."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

from cudafloor.decisions.evidence import History
from cudafloor.decisions.targets import ScrapedTarget, dead_exporters
from cudafloor.fleet.prometheus.client import Client, Sample
from cudafloor.fleet.prometheus.scope import Scope, batches, window
from cudafloor.metrics.catalogue import Metric

_STEPS = 288
_LONGEST_SCRAPE_INTERVAL = 600
_SHORTEST_GAP = 900
"""Longer than a reboot, and than any scrape interval."""


def exporters_within(client: Client, scope: Scope, seconds: float, now: float) -> set[ScrapedTarget]:
    """The targets that gave our metrics in that time."""
    series = f"{scope.select(Metric.BUILD_INFO)}[{window(seconds)}]"
    return {_target(scope, each) for each in client.vector(f"max {_by_target(scope)} (last_over_time({series}))", now)}


def failing_scrapes(client: Client, scope: Scope, exporters: Collection[ScrapedTarget], now: float) -> set[str]:
    """The nodes on which no exporter can be scraped."""
    of_our_jobs = (scope.select("up", job=jobs) for jobs in batches(target.job for target in exporters))
    wanted = " or ".join((f"{scope.select('up')} == 0", *of_our_jobs))
    answer = client.vector(f"max {_by_target(scope)} ({wanted})", now)
    return dead_exporters({_target(scope, each): each.value > 0 for each in answer}, exporters)


class Coverage(NamedTuple):
    """A first look at how far each node's cards go."""

    steps: dict[str, float]
    """In how many steps of the look-back it has one."""
    from_the_start: set[str]


def coverage_of(client: Client, scope: Scope, seconds: float, now: float) -> Coverage:
    step, count = _steps(seconds)
    scraped = f"max {scope.by()} (count_over_time({scope.select(Metric.CARD_HOST)}[{step}s]))"
    steps = client.vector(f"count_over_time(({scraped})[{count * step}s:{step}s])", now) if count else ()
    first = client.vector(scraped, now - seconds + seconds / _STEPS)
    return Coverage(
        {scope.node(each.labels): each.value for each in steps}, {scope.node(each.labels) for each in first}
    )


def histories(
    client: Client, scope: Scope, nodes: Collection[str], coverage: Coverage, seconds: float, now: float
) -> dict[str, History]:
    """Only the nodes that had no card as the look-back began are examined closely."""
    step, _ = _steps(seconds)
    late = [node for node in nodes if node not in coverage.from_the_start]
    narrowed = scope._replace(nodes=tuple(late)) if len(list(batches(late))) == 1 and "" not in late else scope
    found = _lengths(client, narrowed, seconds, now) if late else {}
    lengths = {node: seconds if node in coverage.from_the_start else found.get(node, 0.0) for node in nodes}
    # The steps end on round times, so the first may be lost.
    lacking = {node: length // step - coverage.steps.get(node, 0) - 1 for node, length in lengths.items()}
    return {node: History(length, max(lacking[node], 0) * step) for node, length in lengths.items()}


def _steps(seconds: float) -> tuple[int, int]:
    """Their length and number."""
    step = max(math.ceil(seconds / _STEPS), _SHORTEST_GAP)
    return step, int(seconds // step)


def _lengths(client: Client, scope: Scope, seconds: float, now: float) -> dict[str, float]:
    """How far back each node's cards go, up to `seconds`. For a day, it is accurate to five minutes."""
    searched = seconds + _LONGEST_SCRAPE_INTERVAL  # to find a scrape from before the look-back
    step = math.ceil(searched / _STEPS)

    def first_of(span: float, each: int) -> str:
        # The end of each step that has a scrape. `timestamp` of the series itself takes ten times as long.
        steps = f"timestamp(count_over_time({scope.select(Metric.CARD_HOST)}[{each}s]))"
        earliest = f"min_over_time({steps}[{window(span)}:{each}s])"
        return f'label_replace({earliest}, "cudafloor_step", "{each}", "", "")'

    # The last step is examined closely, or a node that came up half a minute ago would have no history at all.
    firsts = f"{first_of(searched, step)} or {first_of(step, max(step // 60, 1))}"
    answer = client.vector(f"min {scope.by()} ({firsts})", now)
    lengths = {scope.node(sample.labels): max(now - sample.value, 0.0) for sample in answer}
    return {node: seconds if length >= seconds - step else length for node, length in lengths.items()}


def _by_target(scope: Scope) -> str:
    return f"by ({','.join(dict.fromkeys((scope.node_label, 'job', 'instance')))})"


def _target(scope: Scope, sample: Sample) -> ScrapedTarget:
    return ScrapedTarget(scope.node(sample.labels), sample.labels.get("job", ""), sample.labels.get("instance", ""))
