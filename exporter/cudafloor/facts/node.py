"""A host and its workloads."""

from __future__ import annotations

from typing import TypeVar

from msgspec.structs import replace

from cudafloor.facts.host import Host
from cudafloor.facts.value import Value
from cudafloor.facts.workload import Workload

_W = TypeVar("_W", bound=Workload)


class NodeFacts(Value, frozen=True):
    """All that is known of one node. It holds no verdict."""

    host: Host = Host()
    workloads: tuple[Workload, ...] | None = None
    """None if they are not known."""

    def with_expected_gpus(self, count: int | None) -> NodeFacts:
        return self if count is None else replace(self, host=replace(self.host, gpus_expected=count))


def with_unique_names(workloads: tuple[_W, ...]) -> tuple[_W, ...]:
    """Number each name that is missing or repeated, since a name labels series."""
    taken: set[tuple[str, str]] = set()
    named = []
    for position, workload in enumerate(workloads, 1):
        name = workload.name or f"workload-{position}"
        while (key := (workload.runtime or "other", name)) in taken:
            name = f"{name}#{position}"
        taken.add(key)
        named.append(replace(workload, name=name))
    return tuple(named)
