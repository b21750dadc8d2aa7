"""Who began a rollout, and which process holds a node."""

from __future__ import annotations

import msgspec


class Origin(msgspec.Struct, frozen=True):
    """Who began something, where and when."""

    user: str = ""
    controller: str = ""
    at: float = 0

    def __str__(self) -> str:
        return "@".join(filter(None, (self.user, self.controller)))


class Owner(msgspec.Struct, frozen=True):
    """The `ansible-playbook` that holds a node."""

    controller: str
    pid: int
    started: str
    """Distinguishes it from a later process with the same id."""
