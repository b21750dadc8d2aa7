"""Turns a bare branch, such as 580, into one release for all the nodes that ask for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cudafloor.facts.versions import DriverVersion
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.text import node_list


class Choice(NamedTuple):
    release: str
    why: str


def asked_for(node: Node) -> str | None:
    """Return the branch, if the node's `driver_version` names no release."""
    text = node.settings.driver_version
    return None if "." in text else str(DriverVersion(text))


def begun_on(node: Node) -> str | None:
    """Return the release of the node's branch that an unfinished rollout has chosen for it."""
    queued, work = node.record.queued, node.record.unfinished
    targets = (queued.target if queued else None, work.after.version if work else None)
    return next((each for each in targets if each and each.partition(".")[0] == asked_for(node)), None)


def choose_release(branch: str, fleet: Sequence[Node]) -> Choice:
    """Raises RolloutError."""
    if begun := list(filter(None, map(begun_on, fleet))):
        return Choice(max(begun, key=DriverVersion), "which an unfinished rollout has chosen")
    offers: dict[tuple[str, ...], list[str]] = {}
    for node in (node for node in fleet if node.survey.packages.installed):
        present = [version for version in node.survey.packages.installed if version.partition(".")[0] == branch]
        releases = sorted({*node.survey.packages.installable, *present}, key=DriverVersion)
        offers.setdefault(tuple(releases), []).append(node.host)
    if not offers:
        raise RolloutError(f"no selected node has a driver package, so R{branch} names no release")
    if common := set.intersection(*map(set, offers)):
        return Choice(max(common, key=DriverVersion), "the newest release that all selected nodes can install")
    listed = "; ".join(f"{node_list(hosts)}: {', '.join(releases) or 'none'}" for releases, hosts in offers.items())
    advice = "Give a full version to see why a node cannot install it"
    raise RolloutError(f"there is no release of R{branch} that all selected nodes can install ({listed}). {advice}")
