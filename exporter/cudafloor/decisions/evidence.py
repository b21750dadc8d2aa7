"""What a fleet's exporters have reported, as the decisions are given it."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from cudafloor.facts.node import NodeFacts
from cudafloor.metrics.stored_card import Contents, StoredHost, StoredWorkload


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
    history: float = 0.0
    """How many seconds of the look-back its data covers."""
    departed: list[Seen] = dataclasses.field(default_factory=list)
    earlier_hosts: list[StoredHost] = dataclasses.field(default_factory=list)


class Fleet(NamedTuple):
    """Every selected node, at one time."""

    time: float
    nodes: dict[str, FleetNode]
    contents: Contents
    look_back: float

    def card(self, name: str) -> NodeFacts | None:
        """As it is now, not yet judged. None where the node's `problem` says why not."""
        node = self.nodes[name]
        return None if node.problem or not node.host else self.contents.card(node.host, node.running)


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
