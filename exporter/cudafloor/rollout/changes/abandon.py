"""Giving up on unfinished work."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from cudafloor.rollout.changes.change import Aim, Change
from cudafloor.rollout.ports import Controller, Machine
from cudafloor.rollout.settings import Settings
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.run_record import NodeOutcome, RunRecord
from cudafloor.rollout.stored.node_record import Phase, Work
from cudafloor.rollout.text import node_list
from cudafloor.rollout.triage import NodeEnding


class Abandon(Change):
    """Returns each unfinished node to service, if it is healthy on the driver that it has."""

    playbook = "abandon"
    installs = False

    def check(self, settings: Settings) -> None:
        """It needs no version."""

    def aim(self, nodes: Sequence[Node], fleet: Sequence[Node], controller: Controller) -> list[Aim | NodeEnding]:
        return list(map(_aim, nodes))

    def work_for(self, node: Node, machine: Machine, run: RunRecord) -> Work:
        assert node.record.work, "only a node with recorded work has an aim"
        return replace(node.record.work, phase=Phase.ABANDONED, stranded="", started=run.started)

    def shortfall(self, run: RunRecord, fleet: Sequence[Node]) -> str | None:
        left = [name for name in run.named(NodeOutcome.ABANDONED, NodeOutcome.SKIPPED) if run.places[name].unavailable]
        return f"{node_list(left)} did not return to service. Fix the cause, and run abandon again" if left else None


def _aim(node: Node) -> Aim | NodeEnding:
    work = node.record.work
    if work and (work.is_unfinished or work.is_drained):
        return Aim(node.survey.loaded or work.version, carries_on=True)
    return NodeEnding(NodeOutcome.UP_TO_DATE, "it has no unfinished work")
