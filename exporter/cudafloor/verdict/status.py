"""The answer to "will it run?"."""

from __future__ import annotations

from collections.abc import Iterable

from cudafloor.facts.value import Word


class Status(Word):
    """What a policy makes of a verdict, worst first."""

    FAILS = "fails"
    UNKNOWN = "unknown"
    AT_RISK = "at_risk"
    OK = "ok"

    @property
    def rank(self) -> int:
        return Status._member_names_.index(self.name)

    @staticmethod
    def worst(statuses: Iterable[Status]) -> Status:
        return min(statuses, key=lambda status: status.rank, default=Status.OK)


STATUS_WORDS = {Status.OK: "ok", Status.AT_RISK: "at risk", Status.UNKNOWN: "not known", Status.FAILS: "fails"}
