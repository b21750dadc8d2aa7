"""The card: a host and its workloads."""

from __future__ import annotations

from cudafloor.card.finding import Status
from cudafloor.card.host import Host
from cudafloor.card.value import Value
from cudafloor.card.workload import Workload

FORMAT = 1


class Card(Value, frozen=True):
    format: int = FORMAT
    status: Status | None = None
    host: Host = Host()
    workloads: tuple[Workload, ...] | None = None
