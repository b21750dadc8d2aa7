"""The card: a node's facts with their verdicts in words. Its attributes are the keys of its JSON."""

from __future__ import annotations

from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from cudafloor.checks.package.floor import Floor
from cudafloor.facts.host import Host
from cudafloor.facts.node import NodeFacts
from cudafloor.facts.value import Value
from cudafloor.facts.workload import Workload
from cudafloor.verdict.model import JudgedNode, Verdict
from cudafloor.verdict.policy import USUAL, Policy
from cudafloor.verdict.status import Status
from cudafloor.verdict.wording import WordedFinding, WordedGap, word_finding, word_gap

FORMAT = 2
"""Raise it when an older cudafloor would misjudge a card, and keep reading the formats before it."""
_V = TypeVar("_V", bound=Value)


class CardHost(Host, frozen=True):
    """A host, with its verdict if it has been judged."""

    status: Status | None = None
    findings: tuple[WordedFinding, ...] | None = None
    gaps: tuple[WordedGap, ...] | None = None


class CardWorkload(Workload, frozen=True):
    """A workload, with its verdict if it has been judged. It also has the attributes of its own bundle."""

    status: Status | None = None
    floor: Floor | None = None
    required_branch: int | None = None
    findings: tuple[WordedFinding, ...] | None = None
    gaps: tuple[WordedGap, ...] | None = None
    deciding: int = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.bundle, name)


class Card(Value, frozen=True):
    """A host and its workloads, as `cudafloor check --json` writes them."""

    format: int = FORMAT
    status: Status | None = None
    host: CardHost = CardHost()
    workloads: tuple[CardWorkload, ...] | None = None


def facts_of(card: Card) -> NodeFacts:
    """Return the card's facts, without any verdict that it holds."""
    workloads = None if card.workloads is None else tuple(_as(Workload, each) for each in card.workloads)
    return NodeFacts(_as(Host, card.host), workloads)


def unjudged_card(facts: NodeFacts) -> Card:
    workloads = None if facts.workloads is None else tuple(_as(CardWorkload, each) for each in facts.workloads)
    return Card(host=_as(CardHost, facts.host), workloads=workloads)


def judged_card(node: JudgedNode, policy: Policy = USUAL) -> Card:
    def worded(verdict: Verdict) -> dict[str, object]:
        return {
            "status": policy.status(verdict),
            "findings": tuple(map(word_finding, verdict.findings)),
            "gaps": tuple(map(word_gap, verdict.gaps)),
        }

    workloads = tuple(
        _as(
            CardWorkload,
            replace(workload, outcome=workload.what_happened),
            **worded(verdict),
            floor=verdict.floor,
            required_branch=verdict.required_branch,
            deciding=verdict.deciding,
        )
        for workload, verdict in node.workloads
    )
    return Card(
        status=policy.status(*node.verdicts),
        host=_as(CardHost, node.facts.host, **worded(node.host)),
        workloads=None if node.facts.workloads is None else workloads,
    )


def _as(kind: type[_V], value: Value, **more: object) -> _V:
    shared = {name: field for name, field in asdict(value).items() if name in kind.__struct_fields__}
    return kind(**shared, **more)
