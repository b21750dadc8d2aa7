"""What the `prometheus` and `waivers` sections mean to a plan or a gate."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable

from cudafloor.config.credentials import connection_to
from cudafloor.config.file import PrometheusSection, WaiverRow
from cudafloor.decisions.report import Waiver
from cudafloor.fleet.prometheus.client import Client
from cudafloor.fleet.prometheus.scope import Scope
from cudafloor.inputs.spelling import Spelling
from cudafloor.inputs.text import printable


def scope_for(settings: PrometheusSection, nodes: Collection[str], named: Spelling) -> Scope:
    """Return the scope of those nodes, or of all nodes if none is named."""
    replica_label = settings.replica_label and settings.replica_label.strip()
    names = [node.strip() for node in nodes]
    return Scope.of((settings.node_label or "instance").strip(), settings.selector or "", names, replica_label, named)


def client_for(settings: PrometheusSection, named: Spelling, headers: Iterable[tuple[str, str]] = ()) -> Client:
    """Return a client. `headers` override those in the settings."""
    connection = connection_to(settings, named, headers)
    timeout = settings.timeout.seconds if settings.timeout else connection.timeout
    retries = connection.retries if settings.retries is None else settings.retries
    return Client(dataclasses.replace(connection, timeout=timeout, retries=retries))


def waivers_of(rows: Iterable[WaiverRow]) -> tuple[Waiver, ...]:
    return tuple(Waiver(printable(row.image), printable(row.reason.lower()), printable(row.why or "")) for row in rows)
