"""Which of the groups that have left a node could change a plan. Only their workloads need looking up by name."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection

from cudafloor.decisions.evidence import Fleet, Placed, Seen
from cudafloor.decisions.plan.movers import Mobility, on_card
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.tables import Tables
from cudafloor.metrics.stored_card import Incomplete, StoredHost
from cudafloor.verdict.driver_change import DriverChange


def groups_that_matter(fleet: Fleet, drivers: Collection[DriverVersion], tables: Tables) -> set[Placed]:
    """A pod or job whose like is on a card now is left out, since that one counts wherever it could."""
    mobility = Mobility(fleet)
    kinds = {node.host._replace(workloads=0) for node in fleet.nodes.values() if node.host and not node.problem}
    earlier = [Seen(node.name, group, 0) for node in fleet.nodes.values() for group in node.earlier_groups]
    present = (seen for node in fleet.nodes.values() for seen in on_card(node, fleet.time)) if earlier else ()
    moving = {(seen.workload.group, models) for seen in present if (models := mobility.models_of(seen))}

    @functools.cache
    def changes(kind: StoredHost) -> list[DriverChange]:
        return [DriverChange(fleet.contents.host(kind).host, driver, tables) for driver in drivers]

    @functools.cache
    def has_effect(key: str, kind: StoredHost) -> bool:
        return any(change.on_new_start(fleet.contents.bundle(key)).results for change in changes(kind))

    def matters(seen: Seen) -> bool:
        node, key = fleet.nodes[seen.node], seen.workload.hash
        if models := mobility.models_of(seen):
            hosts = [kind for kind in kinds if models.fit(fleet.contents.host(kind).host)]
            return (seen.workload, models) not in moving and any(has_effect(key, kind) for kind in hosts)
        with contextlib.suppress(Incomplete):
            return bool(node.host and not node.problem and has_effect(key, node.host._replace(workloads=0)))
        return True

    return {(seen.node, seen.workload) for seen in earlier if matters(seen)}
