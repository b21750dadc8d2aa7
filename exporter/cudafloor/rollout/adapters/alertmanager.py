"""The port `Alerting`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cudafloor.rollout.adapters.alertmanager_api import call, resolve
from cudafloor.rollout.adapters.node_alerts import HALTED, NodeAlerts, identity_of
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.text import iso_time


class Alertmanager:
    def check(self, fleet: Sequence[Node]) -> None:
        for group in _by_server(fleet):
            call(group[0].settings.alertmanager, "GET", "status")

    def of(self, node: Node) -> NodeAlerts:
        return NodeAlerts(node)

    def resolve_halts(self, fleet: Sequence[Node], rollouts: Collection[float]) -> None:
        begun, identities = set(map(iso_time, rollouts)), [identity_of(node.settings).items() for node in fleet]

        def is_meant(labels: dict[str, str]) -> bool:
            return labels.get("rollout", "") in begun or any(each <= labels.items() for each in identities)

        for group in _by_server(fleet):
            resolve(group[0].settings.alertmanager, HALTED, is_meant)


def _by_server(fleet: Sequence[Node]) -> list[list[Node]]:
    groups: dict[str, list[Node]] = {}
    for node in fleet:
        groups.setdefault(repr(node.settings.alertmanager), []).append(node)
    return list(groups.values())
