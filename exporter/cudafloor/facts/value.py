"""The base of every value type."""

from __future__ import annotations

import enum
from typing import Annotated

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=1_000_000_000)]
UnixTime = Annotated[float, msgspec.Meta(ge=0, le=1e15)]  # which keeps out NaN and infinity too


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """Immutable and hashable. A field left at its default is left out of the JSON."""


class Word(str, enum.Enum):
    """One word of a closed set, in any letter case on the way in."""

    def __str__(self) -> str:
        return str(self.value)

    @classmethod
    def _missing_(cls, value: object) -> Word | None:
        word = str(value).strip().lower()
        return next((member for member in cls if member.value == word), None)
