"""Where a workload's output goes."""

from __future__ import annotations

import enum
from typing import NamedTuple


class LogFormat(enum.Enum):
    """How a runtime stores a container's output in a file."""

    CRI = enum.auto()
    DOCKER_JSON = enum.auto()
    DOCKER_LOCAL = enum.auto()


class LogFile(NamedTuple):
    """A log that a runtime keeps in a file."""

    host: str
    """Where the runtime's `/` is for us."""
    path: str
    format: LogFormat
    owner: int = 0
    """Where that is not root, a file of anyone else's is refused."""


class JournalLog(NamedTuple):
    """A log in systemd's journal."""

    matches: tuple[str, ...]
    """The `FIELD=value` pairs that select its entries."""

    @classmethod
    def of_container(cls, container_id: str, owner: int = 0) -> JournalLog:
        """Anyone can write the first field, but only journald sets one that begins with an underscore."""
        return cls((f"CONTAINER_ID_FULL={container_id}", f"_UID={owner}"))


LogPlace = LogFile | JournalLog
