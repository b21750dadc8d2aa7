"""The functions of the Python API that take a card and return another."""

from __future__ import annotations

import datetime

from cudafloor.card.document import Card, facts_of, judged_card, unjudged_card
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.tables import Tables, builtin_tables
from cudafloor.verdict.judge import judge_node
from cudafloor.verdict.scenario import Scenario


def judge(card: Card, tables: Tables | None = None, today: datetime.date | None = None) -> Card:
    """Return the card with `status`, `findings`, `gaps`, `floor` and `required_branch` worked out afresh."""
    return judged_card(judge_node(facts_of(card), tables or builtin_tables(), today or datetime.date.today()))


def with_driver(card: Card, version: DriverVersion | str, tables: Tables | None = None) -> Card:
    """Return the card with that driver installed and loaded. Judge the result again."""
    scenario = Scenario(driver=DriverVersion(version) if isinstance(version, str) else version)
    return unjudged_card(scenario.applied_to(facts_of(card), tables or builtin_tables()))
