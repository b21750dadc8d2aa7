"""The language of NVIDIA_REQUIRE_*, as libnvidia-container evaluates it (src/cli/dsl.c).

Spaces separate alternatives and commas join terms. A fact that the card lacks makes a term
"not known", which the real hook never has to say.
"""

from __future__ import annotations

import enum
import operator
import re
from collections.abc import Callable
from typing import NamedTuple

_TERM = re.compile(r"([^<>=!]+)(<=|>=|!=|[=<>!])([^<>=!].*)", re.DOTALL)
_NUMBERS = re.compile(r"\d[\d.]*", re.ASCII)
_OPERATORS: dict[str, Callable[[tuple[int, ...], tuple[int, ...]], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "!": operator.ne,  # the hook matches operators by prefix
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MAX_DIGITS = 19


class Truth(enum.Enum):
    MET = enum.auto()
    UNMET = enum.auto()
    INVALID = enum.auto()
    UNKNOWN = enum.auto()


class HostValues(NamedTuple):
    cuda: tuple[int, ...] | None
    driver: tuple[int, ...] | None
    arch: tuple[int, ...] | None
    brand: str | None


def evaluate(expression: str, facts: HostValues) -> Truth:
    outcome = Truth.MET
    in_doubt = False
    for alternative in filter(None, expression.split(" ")):
        outcome = _all_of(alternative, facts)
        if outcome is Truth.MET:
            return outcome
        if outcome is Truth.INVALID:
            break
        in_doubt |= outcome is Truth.UNKNOWN
    return Truth.UNKNOWN if in_doubt else outcome


def _all_of(alternative: str, facts: HostValues) -> Truth:
    so_far = Truth.MET
    for term in filter(None, alternative.split(",")):
        outcome = _term(term, facts)
        if outcome is Truth.UNMET:
            return outcome
        if outcome is Truth.INVALID:
            return outcome if so_far is Truth.MET else so_far
        if outcome is Truth.UNKNOWN:
            so_far = outcome
    return so_far


def _term(term: str, facts: HostValues) -> Truth:
    match = _TERM.fullmatch(term)
    if not match or match[1].lower() not in HostValues._fields:
        return Truth.INVALID
    name, symbol, value = match[1].lower(), match[2], match[3]
    if name == "brand":
        if symbol not in ("=", "!=", "!"):
            return Truth.INVALID
        if facts.brand is None:
            return Truth.UNKNOWN
        holds = (facts.brand.lower() == value.lower()) == (symbol == "=")
    else:
        parts = [part for part in value.split(".") if part]
        if not _NUMBERS.fullmatch(value) or any(len(part) > _MAX_DIGITS for part in parts):
            return Truth.INVALID
        actual = getattr(facts, name)
        if actual is None:
            return Truth.UNKNOWN
        holds = _OPERATORS[symbol](_trimmed(actual), _trimmed(tuple(map(int, parts))))
    return Truth.MET if holds else Truth.UNMET


def _trimmed(parts: tuple[int, ...]) -> tuple[int, ...]:
    """Missing parts count as 0."""
    length = len(parts)
    while length and parts[length - 1] == 0:
        length -= 1
    return parts[:length]
