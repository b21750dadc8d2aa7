"""One node's raw samples, sorted back into the scrapes that made them."""

from __future__ import annotations

import bisect
import itertools
import math
import statistics

from cudafloor.decisions.evidence import Scrape
from cudafloor.fleet.prometheus.client import Client, Samples
from cudafloor.fleet.prometheus.scope import Scope, own_label, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import StoredHost, StoredWorkload

_UP, _HOST, _WORKLOAD = "up", Metric.CARD_HOST.full_name, Metric.CARD_WORKLOAD.full_name
_COLLECTED = Metric.COLLECTOR_LAST_SUCCESS_TIMESTAMP_SECONDS.full_name
_SUCCESS = Metric.SCRAPE_COLLECTOR_SUCCESS.full_name
_Target = frozenset[tuple[str, str]]
_CLOCK_TOLERANCE_SECONDS = 0.5
_INTERVAL_WINDOW_SECONDS = 2 * 3600
_LATEST_GAPS = 9
_JITTER = 0.05  # of a scrape interval


def read_scrapes(client: Client, scope: Scope, after: float, now: float) -> list[list[Scrape]]:
    """For each target that has answered, oldest first. Of an HA pair, only the replica that has the latest answer.

    Only raw samples have their own times: any function gives them the query's.
    """
    names = (_UP, _HOST, _WORKLOAD, _COLLECTED, _SUCCESS)  # `up` first, so that it shows which scrapes are complete
    answer = [each for name in names for each in client.matrix(f"{scope.select(name)}[{window(now - after)}]", now)]
    targets: dict[_Target, list[Samples]] = {}
    for series in answer:
        series.points = [(at, value) for at, value in series.points if at > after and math.isfinite(value)]
        if _name(series) != _UP:
            targets.setdefault(_target(series), []).append(series)
    for series in (series for series in answer if _name(series) == _UP):
        for target, own in targets.items():
            if _target(series) <= target:  # other exporters may share the node's label
                own.append(series)
    replicas: dict[str, list[list[Scrape]]] = {}
    for target, own in targets.items():
        scrapes = _scrapes(own)
        if any(scrape.answered for scrape in scrapes):
            replicas.setdefault(scope.replica(dict(target)), []).append(scrapes)
    return max(replicas.values(), key=lambda replica: max(map(last_answer, replica)), default=[])


def last_answer(scrapes: list[Scrape]) -> float:
    return max(scrape.at for scrape in scrapes if scrape.answered)


def scrape_interval(client: Client, scope: Scope, now: float) -> float | None:
    """By the node's latest scrapes, also those from before the change. None until there have been two."""
    answer = client.matrix(f"{scope.select(Metric.BUILD_INFO)}[{window(_INTERVAL_WINDOW_SECONDS)}]", now)
    gaps = [(b, b - a) for each in answer for (a, _), (b, _) in itertools.pairwise(each.points[-_LATEST_GAPS - 1 :])]
    return statistics.median_low(gap for _, gap in sorted(gaps)[-_LATEST_GAPS:]) if gaps else None


def _scrapes(target: list[Samples]) -> list[Scrape]:
    cards = sorted(at for series in target if _name(series) == _HOST for at, _ in series.points)
    interval = min((b - a for a, b in itertools.pairwise(cards)), default=0.0)
    scrapes: dict[float, Scrape] = {}
    with_up: set[float] = set()
    for series in target:
        name, collector = _name(series), own_label(series.labels, "collector")
        for taken, value in series.points:
            at = taken if name == _UP and not value else _scrape_time(taken, cards, interval)
            scrape = scrapes.get(at) or scrapes.setdefault(at, Scrape(at))
            if name == _UP:
                with_up.add(at)
            elif name == _WORKLOAD:
                scrape.running[StoredWorkload.read(series.labels)] = value > 0
            elif name == _HOST:
                scrape.host = StoredHost.read(series.labels, value)
            elif name == _SUCCESS:
                scrape.working[collector] = value > 0
            elif name == _COLLECTED:
                scrape.collected[collector] = value
    in_order = [scrapes[at] for at in sorted(scrapes)]
    if len(in_order) > 1 and in_order[-2].host:
        *_, previous, last = in_order
        if (last.running and not last.answered) or (previous.at in with_up and last.at not in with_up):
            in_order.pop()  # the rest of that scrape is on its way
    _set_clock(in_order)
    return in_order


def _scrape_time(taken: float, cards: list[float], interval: float) -> float:
    """Thanos may take each series from another replica, whose scrapes fall between the card's."""
    following = bisect.bisect_left(cards, taken - _JITTER * interval)
    if following < len(cards) and cards[following] - taken <= (1 - _JITTER) * interval:
        return cards[following]
    return taken


def _name(series: Samples) -> str:
    return series.labels.get("__name__", "")


def _collector_label(series: Samples) -> str:
    """Where the target has a label `collector` too, Prometheus renames ours."""
    return "exported_collector" if "exported_collector" in series.labels else "collector"


def _target(series: Samples) -> _Target:
    is_health = _name(series) in (_COLLECTED, _SUCCESS)
    own = (_collector_label(series),) if is_health else Metric.CARD_HOST.labels + Metric.CARD_WORKLOAD.labels
    return frozenset(pair for pair in series.labels.items() if pair[0] != "__name__" and pair[0] not in own)


def _set_clock(scrapes: list[Scrape]) -> None:
    """A node whose clock is ahead would make old data look new. One that is behind only waits longer."""
    timed = [(scrape, max(scrape.collected.values())) for scrape in scrapes if scrape.collected]
    for scrape, newest in timed:
        if newest - scrape.at > _CLOCK_TOLERANCE_SECONDS:
            # Until its timestamp advances, the data cannot be distinguished from frozen data.
            ahead = math.inf if newest == timed[0][1] else newest - scrape.at
            scrape.collected = {name: at - ahead for name, at in scrape.collected.items()}
