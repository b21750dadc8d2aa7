"""What a fleet's exporters have reported, as the decisions are given it."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from cudafloor.facts.node import NodeFacts
from cudafloor.metrics.stored_card import Contents, StoredHost, StoredWorkload

NO_DATA = "Prometheus has no cudafloor data for it"
Placed = tuple[str, StoredWorkload]
"""A node's name, and a workload or a group on it."""


class History(NamedTuple):
    """How much of the look-back a node's data covers, in seconds."""

    length: float = 0.0
    """Since its first card."""
    gaps: float = 0.0
    """The part of that for which there is no data."""


class Seen(NamedTuple):
    """A workload on a node, and when it was last there."""

    node: str
    workload: StoredWorkload
    at: float


@dataclasses.dataclass(slots=True)
class FleetNode:
    """One node's latest card, and what has left it."""

    name: str
    problem: str | None = None
    """Why it has no card to trust."""
    host: StoredHost | None = None
    running: dict[StoredWorkload, bool] = dataclasses.field(default_factory=dict)
    """The workloads on its card, and whether each runs."""
    scraped_at: float | None = None
    is_down: bool = False
    """Prometheus tries to scrape its exporter, and fails."""
    history: History = dataclasses.field(default_factory=History)
    earlier_groups: list[StoredWorkload] = dataclasses.field(default_factory=list)
    """The groups that were on it during the look-back, or a little before, and are not now."""
    departed: list[Seen] = dataclasses.field(default_factory=list)
    """The workloads of those groups that have been looked up by name."""
    earlier_hosts: list[StoredHost] = dataclasses.field(default_factory=list)


class Fleet(NamedTuple):
    """Every selected node, at one time."""

    time: float
    nodes: dict[str, FleetNode]
    contents: Contents
    look_back: float

    def node(self, name: str) -> FleetNode:
        """A server that does not keep the case of labels may have it under another spelling."""
        alike = (node for node in self.nodes.values() if node.name.lower() == name.lower())
        return self.nodes.get(name) or next(alike, FleetNode(name, NO_DATA))

    def card(self, name: str) -> NodeFacts | None:
        """As it is now, not yet judged. None where the node's `problem` says why not."""
        node = self.nodes[name]
        return None if node.problem or not node.host else self.contents.card(node.host, node.running)


class Record(NamedTuple):
    """What one workload did on one node during some time. Its numbers are those of the metrics."""

    node: str
    workload: StoredWorkload
    is_listed: bool = True
    """It is still on the card at the end. One that ends well leaves it at once."""
    is_running: bool = False
    scrapes: float = 0
    """In how many it ran."""
    failures: float = 0
    """Its recent failures at the end."""
    most_failures: float = 0
    mean_failures: float = 0
    failed_runs: float = 0
    last_failure: float | None = None
    """On the node's clock."""
    has_context: bool | None = None
    """At the end. None if that could not be seen."""
    scrapes_watched: float = 0
    """In how many it ran, and a context could have been seen."""
    scrapes_with_context: float = 0
    contexts_lost: float = 0


@dataclasses.dataclass(slots=True)
class Scrape:
    """What one scrape of one exporter held."""

    at: float
    host: StoredHost | None = None
    running: dict[StoredWorkload, bool] = dataclasses.field(default_factory=dict)
    working: dict[str, bool] = dataclasses.field(default_factory=dict)
    """By collector."""
    collected: dict[str, float] = dataclasses.field(default_factory=dict)
    """By collector, on Prometheus's clock or earlier."""

    @property
    def answered(self) -> bool:
        return bool(self.host or self.working)
