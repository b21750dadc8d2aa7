"""Pods and jobs, which may start next on any node with the same GPUs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cudafloor.decisions.evidence import Fleet, FleetNode, Seen
from cudafloor.decisions.excuses import is_of_one_start
from cudafloor.decisions.report import Excuse
from cudafloor.facts.host import Gpu, Host
from cudafloor.facts.versions import Capability
from cudafloor.knowledge.tables import Tables
from cudafloor.metrics.stored_card import Incomplete, StoredWorkload, service_name
from cudafloor.verdict.judge import judge_workload


class GpuModels(frozenset[tuple[str | None, Capability | None]]):
    """The names and capabilities of some GPUs."""

    @classmethod
    def of(cls, gpus: Iterable[Gpu]) -> GpuModels:
        return cls((gpu.name, gpu.compute_capability) for gpu in gpus if gpu.name or gpu.compute_capability)

    def fit(self, host: Host) -> bool:
        """A node whose driver is not loaded may know its GPUs' capability and not their name."""
        theirs = GpuModels.of(host.gpus or ())
        return all(
            any(ours == capability and (called == name or not called or not name) for called, ours in theirs)
            for name, capability in self
        )


class Movers(NamedTuple):
    """The workloads of one owner, image and bundle that ran on one kind of GPU."""

    latest: Seen
    models: GpuModels
    size: int


class Mobility:
    """On which GPUs each workload of a fleet may start next."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._of_node = functools.cache(self._models_of_node)
        self._given = functools.cache(self._models_given)

    def models_of(self, seen: Seen) -> GpuModels | None:
        """None for one that stays on its node, or has no GPU."""
        given = self._given(seen.workload.hash) if seen.workload.can_move else None
        return None if given is None else given or self._of_node(seen.node) or None

    def _models_given(self, key: str) -> GpuModels | None:
        with contextlib.suppress(Incomplete):  # its own node is not known, and says why
            bundle = self._fleet.contents.bundle(key)
            return GpuModels.of(gpu for gpu in bundle.gpus or () if isinstance(gpu, Gpu)) if bundle.gpu_access else None
        return None

    def _models_of_node(self, name: str) -> GpuModels:
        node, gpus = self._fleet.nodes[name], list[Gpu]()
        for host in [node.host] if node.host else node.earlier_hosts:
            with contextlib.suppress(Incomplete):
                gpus += self._fleet.contents.host(host).host.gpus or ()
        return GpuModels.of(gpus)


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
    groups: dict[tuple[StoredWorkload, GpuModels], list[Seen]] = {}
    mobility = Mobility(fleet)
    for node in fleet.nodes.values():
        for seen in (*on_card(node, fleet.time), *departed[node.name]):
            if models := mobility.models_of(seen):
                groups.setdefault((seen.workload.group, models), []).append(seen)
    return [
        Movers(max(group, key=lambda seen: seen.at), models, len({seen.workload for seen in group}))
        for (_, models), group in groups.items()
    ]


def broken_pods(fleet: Fleet, tables: Tables) -> list[tuple[GpuModels, Excuse]]:
    """Return the faults of one start that every pod of a service has. The next pod will bring them to its node."""
    mobility, found, services = Mobility(fleet), [], set()
    observed = {key for key, bundle in fleet.contents.bundles.items() if bundle.path_to_gpu or bundle.logged_error}
    pods = [
        seen for node in fleet.nodes.values() if observed and not node.problem for seen in on_card(node, fleet.time)
    ]
    for seen in (seen for seen in pods if seen.workload.runtime == "kubernetes"):
        stored, host, models = seen.workload, fleet.nodes[seen.node].host, mobility.models_of(seen)
        bundle = fleet.contents.bundle(stored.hash)
        verdict = (
            judge_workload(bundle, fleet.contents.host(host).host, tables) if host and stored.hash in observed else None
        )
        if models and verdict and (faults := [fault for fault in verdict.fatal if is_of_one_start(fault.name)]):
            found += [(models, Excuse(stored.image_of(bundle), fault.name, stored.name)) for fault in faults]
        else:
            services.add(service_name(stored.name))
    return [(models, excuse) for models, excuse in found if service_name(excuse.workload or "") not in services]
