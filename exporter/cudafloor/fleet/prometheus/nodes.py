"""Every selected node's card, from queries that each cover the whole fleet."""

from __future__ import annotations

import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from cudafloor.decisions.evidence import NO_DATA, Fleet, FleetNode, History, Placed
from cudafloor.fleet.prometheus import chunks, coverage
from cudafloor.fleet.prometheus.client import Client, Sample
from cudafloor.fleet.prometheus.history import departed, groups_within, members_of
from cudafloor.fleet.prometheus.scope import Scope, window
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.stored_card import FORMAT_LABEL, Contents, Incomplete, StoredHost, StoredWorkload

DOUBLED = (
    "several targets or replicas report its metrics; give --replica-label, narrow --selector, or change --node-label"
)
NO_METRICS = "Prometheus has no cudafloor metrics; check --selector, and any tenant header"
DOWN_FOR_SECONDS = 86400
"""With no look-back, a target that fails is still one of the fleet's nodes if it has answered within this time."""
_SCRAPES_FAIL = "it is not being scraped: its exporter is down, or the scrape exceeds a limit such as sample_limit"
_LATE_SAMPLES_SECONDS = 2.0


def read_fleet(client: Client, scope: Scope, look_back: float, max_age: float, down_for: float = 0.0) -> Fleet:
    """A target that fails counts as ours if it answered within the look-back, or `down_for`. Raises NoAnswer."""
    now, contents = client.now(), Contents()
    span = max(look_back, max_age)
    hosts = f"last_over_time({scope.select(Metric.CARD_HOST)}[{window(span)}])"
    with ThreadPoolExecutor(4) as pool:
        groups = pool.submit(groups_within, client, scope, look_back, now)
        fetched = pool.submit(chunks.fetch_current, client, scope, contents, now)
        exporters = pool.submit(coverage.exporters_within, client, scope.whole, max(span, down_for), now)
        covered = pool.submit(coverage.coverage_of, client, scope, look_back, now) if look_back else None
        answers = pool.map(
            lambda expression: client.vector(expression, now),
            (
                f"max {scope.by()} ({scope.select(Metric.COLLECTOR_LAST_SUCCESS_TIMESTAMP_SECONDS)})",
                f"max {scope.by(Metric.CARD_HOST)} ({hosts})",
            ),
        )
        nodes = _current(client, scope, now)
        failing = coverage.failing_scrapes(client, scope, exporters.result(), now)
        collected, earlier_hosts = answers
        fetched.result()
    if any(node.host and node.host.workloads != len(node.running) for node in nodes.values()):
        time.sleep(_LATE_SAMPLES_SECONDS)  # remote write delivers one scrape in several pieces
        nodes = _current(client, scope, now)
    reporting = {scope.node(sample.labels) for sample in collected + earlier_hosts}
    if not scope.nodes and not down_for:
        reporting |= {target.node for target in exporters.result()}
    answering = {name.lower() for name in reporting}  # Azure does not keep the case
    for name in {*(name for name in scope.nodes if name.lower() not in answering), *failing, *reporting}:
        nodes.setdefault(name, FleetNode(name))
    histories = coverage.histories(client, scope, nodes, covered.result(), look_back, now) if covered else {}
    for name, node in nodes.items():
        node.is_down = name in failing
        node.history = histories.get(name, History())
    for sample in earlier_hosts:
        nodes[scope.node(sample.labels)].earlier_hosts.append(StoredHost.read(sample.labels, sample.value))
    present = {(node.name, workload.group) for node in nodes.values() for workload in node.running}
    earlier = [(name, group) for name, group in groups.result() - present if name in nodes]
    for name, group in earlier:
        nodes[name].earlier_groups.append(group)
    hashes = {group.hash for _, group in (*present, *earlier)}
    hashes |= {host.hash for node in nodes.values() for host in (node.host, *node.earlier_hosts) if host}
    chunks.fetch_lacking(client, scope, contents, hashes, span, now)
    _find_problems(nodes, scope, contents, collected, now, max_age)
    return Fleet(now, dict(sorted(nodes.items())), contents, look_back)


def add_departed(client: Client, scope: Scope, fleet: Fleet, groups: Collection[Placed]) -> None:
    """Look up the workloads of these earlier groups, each with its latest bundle. Raises NoAnswer."""
    present = ((node.name, workload) for node in fleet.nodes.values() for workload in node.running)
    members = members_of(client, scope, groups, fleet.look_back, fleet.time)
    gone = departed(client, scope, members, present, fleet.look_back, fleet.time)
    hashes = (seen.workload.hash for seen in gone)
    chunks.fetch_lacking(client, scope, fleet.contents, hashes, fleet.look_back, fleet.time)
    for seen in gone:
        if node := fleet.nodes.get(seen.node):
            node.departed.append(seen)
            try:
                fleet.contents.bundle(seen.workload.hash)
            except Incomplete as error:
                node.problem = node.problem or str(error)


def _current(client: Client, scope: Scope, now: float) -> dict[str, FleetNode]:
    """Each node's data from its freshest replica.

    One query gets the host and the workloads, so they are from one scrape.
    """
    copies: dict[tuple[str, str], FleetNode] = {}

    def copy_for(sample: Sample) -> FleetNode:
        key = (scope.node(sample.labels), scope.replica(sample.labels))
        return copies.get(key) or copies.setdefault(key, FleetNode(key[0]))

    metrics = (Metric.CARD_HOST, Metric.CARD_WORKLOAD)
    both = " or ".join(f"max {scope.by(each, per_replica=True)} ({scope.select(each)})" for each in metrics)
    for sample in client.vector(both, now):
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
        return "it is not being scraped" if node.earlier_hosts else NO_DATA
    if now - node.scraped_at > max_age:
        return f"its last scrape was {now - node.scraped_at:.0f} s ago"
    if collected_at is None:
        return "no metric says when its data was collected"
    if now - collected_at > max_age:
        return f"its data is {now - collected_at:.0f} s old, or its clock is behind"
    try:
        contents.check(node.host, node.running)
    except Incomplete as error:
        return str(error)
    return None
