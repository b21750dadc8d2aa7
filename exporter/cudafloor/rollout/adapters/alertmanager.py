"""The port `Alerting`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cudafloor.config.file import ServerSection
from cudafloor.rollout.adapters.alertmanager_api import call, resolve
from cudafloor.rollout.adapters.node_alerts import HALTED, NodeAlerts, identity_of
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.text import iso_time


class Alertmanager:
    def check(self, fleet: Sequence[Node]) -> None:
        for server in _servers(fleet):
            call(server, "GET", "status")

    def of(self, node: Node) -> NodeAlerts:
        return NodeAlerts(node)

    def resolve_halts(self, fleet: Sequence[Node], rollouts: Collection[float]) -> None:
        begun, identities = set(map(iso_time, rollouts)), [identity_of(node.settings).items() for node in fleet]

        def is_meant(labels: dict[str, str]) -> bool:
            return labels.get("rollout", "") in begun or any(each <= labels.items() for each in identities)

        for server in _servers(fleet):
            resolve(server, HALTED, is_meant)


def _servers(fleet: Sequence[Node]) -> list[ServerSection]:
    return list({repr(node.settings.alertmanager): node.settings.alertmanager for node in fleet}.values())
