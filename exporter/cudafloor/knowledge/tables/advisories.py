"""The rows of advisories.yml."""

from __future__ import annotations

import datetime
from typing import Annotated

import msgspec

from cudafloor.facts.value import Word
from cudafloor.knowledge.tables.packages import Release
from cudafloor.knowledge.tables.row import Row


class Product(Word):
    """What a security bulletin can be about."""

    DRIVER = "driver"
    TOOLKIT = "toolkit"


class Cve(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One vulnerability."""

    id: Annotated[str, msgspec.Meta(pattern=r"^CVE-\d{4}-\d{4,9}$")]
    score: Annotated[float, msgspec.Meta(ge=0, le=10)]
    """Its CVSS base score."""
    branches: tuple[int, ...] = ()
    """The driver branches that it affects, where those are not the ones in the bulletin's `fixed_in`."""


class Advisory(Row, frozen=True):
    """What one of NVIDIA's security bulletins says of one product on Linux."""

    bulletin: str
    product: Product
    date: datetime.date
    cves: tuple[Cve, ...]
    fixed_in: tuple[Release, ...] = ()
    """The release that fixes each branch of the driver, or the one that fixes the toolkit."""
