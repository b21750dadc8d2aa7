"""What a node is compared with: its own part of a plan, or else its pool's."""

from __future__ import annotations

import statistics
from collections.abc import Collection

from cudafloor.decisions.excuses import excuses_of
from cudafloor.decisions.report import NodePlan
from cudafloor.facts.host import Host
from cudafloor.verdict.status import Status


def pool_baseline(host: Host, nodes: Collection[NodePlan]) -> NodePlan | None:
    """Return what the nodes with its GPU models had, or None if there are none. A plan of 0.2.0 names no models."""
    named = host.gpu_models
    sound = (node for node in nodes if node.driver and not node.broken)
    pool = [node for node in sound if (node.gpu_models == named or not node.gpu_models or not named)]
    if not pool:
        return None
    # Where a pool has nodes of several sizes, it is the smallest that it could be.
    gpus = min((node.gpus for node in pool if node.gpus and node.gpus >= (host.usable_gpus or 0)), default=None)
    excuses = list(map(excuses_of, pool))
    return NodePlan(
        Status.OK,
        driver=statistics.mode(node.driver for node in pool),
        time=pool[0].time,
        gpus=gpus,
        fabric_manager=all(node.fabric_manager for node in pool if node.gpus == gpus or not gpus),
        # A fault that only one node's container had may have been that node's.
        excused=tuple({*set.intersection(*excuses), *(each for own in excuses for each in own if not each.workload)}),
    )
