"""Pods and jobs, which may start next on any node with the same GPUs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cudafloor.decisions.evidence import Fleet, FleetNode, Seen
from cudafloor.facts.host import Gpu, Host
from cudafloor.facts.versions import Capability
from cudafloor.metrics.stored_card import Incomplete, StoredHost

_MOVING_RUNTIMES = ("kubernetes", "slurm")
_Models = frozenset[tuple[str | None, Capability | None]]


class Movers(NamedTuple):
    """The workloads of one image and bundle that ran on one kind of GPU."""

    latest: Seen
    image: str
    models: _Models
    size: int

    def fit(self, host: Host) -> bool:
        """A node whose driver is not loaded may know its GPUs' capability and not their name."""
        theirs = _models(host.gpus or ())
        return all(
            any(ours == capability and (called == name or not called or not name) for called, ours in theirs)
            for name, capability in self.models
        )


def on_card(node: FleetNode, now: float) -> Iterator[Seen]:
    return (Seen(node.name, workload, node.scraped_at or now) for workload in node.running)


def still_counting(fleet: Fleet) -> dict[str, list[Seen]]:
    """Each node's departed workloads, except pods whose name has since been seen with another bundle."""
    latest: dict[str, Seen] = {}
    for node in fleet.nodes.values():
        for seen in (*node.departed, *on_card(node, fleet.time)):
            name = seen.workload.name
            if seen.workload.runtime == "kubernetes" and (name not in latest or seen.at > latest[name].at):
                latest[name] = seen

    def is_superseded(seen: Seen) -> bool:
        last = latest[seen.workload.name] if seen.workload.runtime == "kubernetes" else seen
        return last.at > seen.at and last.workload != seen.workload

    return {name: [seen for seen in node.departed if not is_superseded(seen)] for name, node in fleet.nodes.items()}


def movers_of(fleet: Fleet, departed: dict[str, list[Seen]]) -> list[Movers]:
    """Those of a node that is down count too: they are the likeliest to turn up elsewhere."""
    groups: dict[tuple[str, str, _Models], list[Seen]] = {}
    given: dict[str, _Models] = {}
    models_of = functools.cache(lambda hosts: _models(_gpus_of(hosts, fleet)))
    for node in fleet.nodes.values():
        everywhere = models_of((node.host,) if node.host else tuple(node.earlier_hosts))
        for seen in (*on_card(node, fleet.time), *departed[node.name]):
            if seen.workload.runtime not in _MOVING_RUNTIMES:
                continue
            with contextlib.suppress(Incomplete):  # its own node is not known, and says why
                key, bundle = seen.workload.hash, fleet.contents.bundle(seen.workload.hash)
                if key not in given:
                    given[key] = _models(gpu for gpu in bundle.gpus or () if isinstance(gpu, Gpu))
                if bundle.gpu_access and (models := given[key] or everywhere):
                    groups.setdefault((seen.workload.image_of(bundle), key, models), []).append(seen)
    return [
        Movers(max(group, key=lambda seen: seen.at), image, models, len({seen.workload for seen in group}))
        for (image, _, models), group in groups.items()
    ]


def _gpus_of(hosts: Iterable[StoredHost], fleet: Fleet) -> Iterator[Gpu]:
    for host in hosts:
        with contextlib.suppress(Incomplete):
            yield from fleet.contents.host(host).host.gpus or ()


def _models(gpus: Iterable[Gpu]) -> _Models:
    return frozenset((gpu.name, gpu.compute_capability) for gpu in gpus if gpu.name or gpu.compute_capability)
