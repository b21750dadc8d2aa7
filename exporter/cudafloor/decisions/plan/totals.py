"""A plan's nodes, each counted once."""

from __future__ import annotations

import enum
from collections.abc import Mapping

from cudafloor.decisions.report import NodePlan
from cudafloor.verdict.status import Status


class Standing(enum.Enum):
    """What a plan means for one node, worst first."""

    BLOCKED = enum.auto()
    NOT_KNOWN = enum.auto()
    BROKEN = enum.auto()
    """It has a fatal fault today. That blocks nothing, and a rollout skips it."""
    NO_GPU = enum.auto()
    CAN_GO = enum.auto()


def standing_of(node: NodePlan) -> Standing:
    if node.status is not Status.OK:
        return Standing.BLOCKED if node.status is Status.FAILS else Standing.NOT_KNOWN
    if node.broken:
        return Standing.BROKEN
    return Standing.CAN_GO if node.driver else Standing.NO_GPU


def by_standing(nodes: Mapping[str, NodePlan]) -> dict[Standing, list[str]]:
    names: dict[Standing, list[str]] = {standing: [] for standing in Standing}
    for name, node in nodes.items():
        names[standing_of(node)].append(name)
    return names
