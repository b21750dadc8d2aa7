"""What Prometheus lacks: the scrapes that fail, and the times for which it has no data."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from cudafloor.decisions.evidence import History
from cudafloor.decisions.targets import Target, dead_exporters
from cudafloor.fleet.prometheus.client import Client, Sample
from cudafloor.fleet.prometheus.scope import Scope, batches, window
from cudafloor.metrics.catalogue import Metric

_STEPS = 288
_LONGEST_SCRAPE_INTERVAL = 600
_SHORTEST_GAP = 900
"""Longer than a reboot, and than any scrape interval."""


def exporters_within(client: Client, scope: Scope, seconds: float, now: float) -> set[Target]:
    """The targets that gave our metrics in that time."""
    series = f"{scope.select(Metric.BUILD_INFO)}[{window(seconds)}]"
    return {_target(scope, each) for each in client.vector(f"max {_by_target(scope)} (last_over_time({series}))", now)}


def failing_scrapes(client: Client, scope: Scope, exporters: Collection[Target], now: float) -> set[str]:
    """The nodes on which no exporter can be scraped."""
    of_our_jobs = (scope.select("up", job=jobs) for jobs in batches(target.job for target in exporters))
    wanted = " or ".join((f"{scope.select('up')} == 0", *of_our_jobs))
    answer = client.vector(f"max {_by_target(scope)} ({wanted})", now)
    return dead_exporters({_target(scope, each): each.value > 0 for each in answer}, exporters)


def steps_covered(client: Client, scope: Scope, seconds: float, now: float) -> dict[str, float]:
    """In how many steps of that time each node has a card."""
    step, count = _steps(seconds)
    scraped = f"max {scope.by()} (count_over_time({scope.select(Metric.CARD_HOST)}[{step}s]))"
    answer = client.vector(f"count_over_time(({scraped})[{count * step}s:{step}s])", now)
    return {scope.node(sample.labels): sample.value for sample in answer}


def histories(
    client: Client, scope: Scope, nodes: Collection[str], covered: Mapping[str, float], seconds: float, now: float
) -> dict[str, History]:
    """Only the nodes that lack a step are examined closely."""
    step, count = _steps(seconds)
    lacking = [node for node in nodes if covered.get(node, 0) < count or seconds < step]
    few = list(batches(lacking))
    narrowed = scope._replace(nodes=tuple(lacking)) if len(few) == 1 and "" not in lacking else scope
    lengths = _lengths(client, narrowed, seconds, now) if lacking else {}
    found = dict.fromkeys(nodes, History(seconds))
    for node in lacking:
        length = lengths.get(node, 0.0)
        found[node] = History(length, max(length // step - covered.get(node, 0), 0) * step)
    return found


def _steps(seconds: float) -> tuple[int, int]:
    """Their length and number. They end on round times, so it takes two more to be sure of reaching back."""
    step = max(math.ceil(seconds / _STEPS), _SHORTEST_GAP)
    return step, int(seconds // step) + 2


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


def _target(scope: Scope, sample: Sample) -> Target:
    return Target(scope.node(sample.labels), sample.labels.get("job", ""), sample.labels.get("instance", ""))
