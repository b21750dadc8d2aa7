"""What every source of images offers."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from cudafloor.image.sources.documents import ImageConfig, Layer, Platform

Read = Callable[[int], bytes]
"""At most that many bytes, and none at the end."""


class Source(NamedTuple):
    config: ImageConfig
    layers: list[Layer]
    """Lowest first."""
    open: Callable[[Layer], AbstractContextManager[Read]]
    """The layer's bytes, not yet verified."""


class Access(NamedTuple):
    """Which image of an index to take, and how to reach a registry."""

    platform: Platform | None = None
    auth_file: str | None = None
    cert_dir: str | None = None
    insecure: bool = False
    timeout: float = 120
