"""What every source of images offers."""

from __future__ import annotations

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from cudafloor.image.sources.documents import ImageConfig, ImagePlatform, Layer

Read = Callable[[int], bytes]
"""At most that many bytes, and none at the end."""


class ImageSource(NamedTuple):
    config: ImageConfig
    layers: list[Layer]
    """Lowest first."""
    open: Callable[[Layer], AbstractContextManager[Read]]
    """The layer's bytes, not yet verified."""


class ImageAccess(NamedTuple):
    """Which image of an index to take, and how to reach a registry."""

    platform: ImagePlatform | None = None
    auth_file: str | None = None
    cert_dir: str | None = None
    insecure: bool = False
    timeout: float = 120
    architecture: str | None = None
    """That of the host which is to run it. It chooses from an index if no platform was named."""

    @property
    def wanted(self) -> ImagePlatform:
        return self.platform or ImagePlatform.named(f"linux/{self.architecture or platform.machine()}")
