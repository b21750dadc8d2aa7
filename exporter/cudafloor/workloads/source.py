"""What a runtime's files say about one start of one container."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from cudafloor.workloads.oci import Spec
from cudafloor.workloads.sighting import Ending, Identity, Layers


class Description(NamedTuple):
    identity: Identity
    spec: Spec
    layers: Layers | None


class Source(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def started(self) -> float: ...

    def describe(self) -> Description | None:
        """None until the runtime has written enough."""

    def pid(self) -> int | None:
        """Its first process, once the runtime has created that."""

    def owns(self, pid: int) -> bool:
        """Whether that id still names its process."""

    def exists(self) -> bool: ...

    def ending(self) -> tuple[Ending, float | None] | None:
        """How and when it ended, as far as the runtime has recorded that yet."""

    def close(self) -> None: ...
