"""The one supported branch that suits the most nodes."""

from __future__ import annotations

from cudafloor.decisions.plan.planner import Planner
from cudafloor.decisions.plan.totals import Standing, standing_of
from cudafloor.decisions.report import Candidate, NodePlan
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.tables import Branch
from cudafloor.verdict.status import Status


def ranked(planner: Planner, branches: list[Branch]) -> list[tuple[Candidate, dict[str, NodePlan]]]:
    """The branches, best first.

    A branch suits a node if it blocks nothing there, and no other branch leaves fewer failures. Ties go to a long-term
    branch, then to the fewest downgrades, then to the smallest step.
    """
    plans = [planner.nodes_on(DriverVersion(str(row.branch))) for row in branches]
    fewest = {
        name: min((len(nodes[name].still_failing) for nodes in plans if nodes[name].status is Status.OK), default=0)
        for name in planner.planned
    }

    def suited(nodes: dict[str, NodePlan]) -> list[NodePlan]:
        return [n for name, n in nodes.items() if n.status is Status.OK and len(n.still_failing) == fewest[name]]

    def rank(option: tuple[Branch, dict[str, NodePlan]]) -> tuple[int, ...]:
        row, nodes = option
        blocked = sum(node.blocked for node in nodes.values())
        downgrades = sum(node.change == "downgrade" for node in nodes.values())
        return -len(suited(nodes)), blocked, row.type != "lts", downgrades, row.branch

    def candidate(row: Branch, nodes: dict[str, NodePlan]) -> Candidate:
        """A broken node affects the ranking, since a branch may fix it, but is counted separately."""
        standings = list(map(standing_of, suited(nodes)))
        return Candidate(row.branch, row.type, standings.count(Standing.CAN_GO), standings.count(Standing.BROKEN))

    return [(candidate(row, nodes), nodes) for row, nodes in sorted(zip(branches, plans, strict=True), key=rank)]
