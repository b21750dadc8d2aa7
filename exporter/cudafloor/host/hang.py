"""Tells a driver that has hung from one that is slow for a moment."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from cudafloor.facts.host import HUNG_SECONDS


class HangTimer:
    """How long a call into the driver, or an unbroken series of them, has gone without an answer."""

    def __init__(self) -> None:
        self._since: float | None = None

    @property
    def has_expired(self) -> bool:
        since = self._since
        return since is not None and time.monotonic() - since >= HUNG_SECONDS

    def unanswered(self, began: float) -> None:
        """Note a call that began at that monotonic time. An earlier one that is still unanswered counts first."""
        if self._since is None:
            self._since = began

    def answered(self) -> None:
        self._since = None

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self.unanswered(time.monotonic())
        try:
            yield
        finally:
            self.answered()
