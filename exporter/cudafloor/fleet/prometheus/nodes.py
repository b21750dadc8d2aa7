"""Every selected node's card, from queries that each cover the whole fleet."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor

from cudafloor.decisions.evidence import Fleet, FleetNode
from cudafloor.fleet.prometheus import chunks, coverage
from cudafloor.fleet.prometheus.client import Client, Sample
from cudafloor.fleet.prometheus.history import departed, listed_within
from cudafloor.fleet.prometheus.scope import Scope, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import FORMAT_LABEL, Contents, Incomplete, StoredHost, StoredWorkload

DOUBLED = (
    "several targets or replicas report its metrics; give --replica-label, narrow --selector, or change --node-label"
)
_SCRAPES_FAIL = "it is not being scraped: its exporter is down, or the scrape exceeds a limit such as sample_limit"
_LATE_SAMPLES_SECONDS = 2.0


def read_fleet(client: Client, scope: Scope, look_back: float, max_age: float, down_for: float = 0.0) -> Fleet:
    """A target that fails counts as ours if it answered within the look-back, or `down_for`. Raises NoAnswer."""
    now, contents = client.now(), Contents()
    span = max(look_back, max_age)
    hosts = scope.select(Metric.CARD_HOST)
    with ThreadPoolExecutor(4) as pool:
        seen = pool.submit(listed_within, client, scope, look_back, now) if look_back else None
        fetched = pool.submit(chunks.fetch_current, client, scope, contents, now)
        failing = pool.submit(coverage.failing_scrapes, client, scope, max(span, down_for), now)
        lengths = pool.submit(coverage.history_lengths, client, scope, look_back, now) if look_back else None
        answers = pool.map(
            lambda expression: client.vector(expression, now),
            (
                f"max {scope.by()} ({scope.select(Metric.COLLECTOR_LAST_SUCCESS_TIMESTAMP_SECONDS)})",
                f"max {scope.by(Metric.CARD_HOST)} (last_over_time({hosts}[{window(span)}]))",
                f"max {scope.by()} (last_over_time({scope.select(Metric.BUILD_INFO)}[{window(span)}]))",
            ),
        )
        nodes = _current(client, scope, now)
        collected, earlier_hosts, exporters = answers
        fetched.result()
    if any(node.host and node.host.workloads != len(node.running) for node in nodes.values()):
        time.sleep(_LATE_SAMPLES_SECONDS)  # remote write delivers one scrape in several pieces
        nodes = _current(client, scope, now)
    present = [(node.name, workload) for node in nodes.values() for workload in node.running]
    gone = departed(client, scope, seen.result(), present, look_back, now) if seen else []
    for name in {
        *scope.nodes,
        *failing.result(),
        *(each.node for each in gone),
        *(scope.node(s.labels) for s in exporters + earlier_hosts),
    }:
        nodes.setdefault(name, FleetNode(name))
    for name, node in nodes.items():
        node.is_down = name in failing.result()
        node.history = lengths.result().get(name, 0.0) if lengths else 0.0
    for sample in earlier_hosts:
        nodes[scope.node(sample.labels)].earlier_hosts.append(StoredHost.read(sample.labels, sample.value))
    for each in gone:
        nodes[each.node].departed.append(each)
    hashes = {workload.hash for _, workload in present} | {each.workload.hash for each in gone}
    hashes |= {host.hash for node in nodes.values() for host in (node.host, *node.earlier_hosts) if host}
    chunks.fetch_lacking(client, scope, contents, hashes, span, now)
    _find_problems(nodes, scope, contents, collected, now, max_age)
    return Fleet(now, dict(sorted(nodes.items())), contents, look_back)


def _current(client: Client, scope: Scope, now: float) -> dict[str, FleetNode]:
    """Each node's data from its freshest replica.

    One query gets the host and the workloads, so they are from one scrape.
    """
    copies: dict[tuple[str, str], FleetNode] = {}

    def copy_for(sample: Sample) -> FleetNode:
        key = (scope.node(sample.labels), scope.replica(sample.labels))
        return copies.get(key) or copies.setdefault(key, FleetNode(key[0]))

    metrics = (Metric.CARD_HOST, Metric.CARD_WORKLOAD)
    for sample in client.vector(f"max {scope.by(*metrics, per_replica=True)} ({scope.select(*metrics)})", now):
        node = copy_for(sample)
        if FORMAT_LABEL not in sample.labels:
            node.running[StoredWorkload.read(sample.labels)] = sample.value > 0
        elif node.host:
            node.problem = DOUBLED
        else:
            node.host = StoredHost.read(sample.labels, sample.value)
    for sample in client.vector(f"timestamp({scope.select(Metric.CARD_HOST)})", now):
        node = copy_for(sample)
        node.problem = node.problem if node.scraped_at is None else DOUBLED
        node.scraped_at = sample.value
    return {node.name: node for node in sorted(copies.values(), key=lambda node: node.scraped_at or 0)}


def _find_problems(
    nodes: dict[str, FleetNode],
    scope: Scope,
    contents: Contents,
    collected: list[Sample],
    now: float,
    max_age: float,
) -> None:
    collected_at = {scope.node(sample.labels): sample.value for sample in collected}
    for node in nodes.values():
        if not node.name:
            node.problem = f"these series have no label {scope.node_label}; check --node-label"
        node.problem = node.problem or _problem(node, collected_at.get(node.name), contents, now, max_age)


def _problem(node: FleetNode, collected_at: float | None, contents: Contents, now: float, max_age: float) -> str | None:
    if node.is_down:
        return _SCRAPES_FAIL
    if not node.host or node.scraped_at is None:
        if collected_at is not None or node.running:
            return f"it is scraped, and has no {Metric.CARD_HOST.full_name}: its exporter has stalled or is too old"
        return "it is not being scraped" if node.earlier_hosts else "Prometheus has no cudafloor data for it"
    if now - node.scraped_at > max_age:
        return f"its last scrape was {now - node.scraped_at:.0f} s ago"
    if collected_at is None:
        return "no metric says when its data was collected"
    if now - collected_at > max_age:
        return f"its data is {now - collected_at:.0f} s old, or its clock is behind"
    try:
        contents.check(node.host, node.running)
        for each in node.departed:
            contents.bundle(each.workload.hash)
    except Incomplete as error:
        return str(error)
    return None
