"""Turns a bare branch, such as 580, or the word `patch` into a release."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from cudafloor.facts.versions import DriverVersion
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.settings import Settings
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.text import grouped, node_list

PATCH = "patch"


class Choice(NamedTuple):
    release: str
    why: str


def is_patch(settings: Settings) -> bool:
    return settings.driver_version.strip().lower() == PATCH


def own_branch(node: Node) -> str | None:
    """Return the branch of the node's libraries, or the one that it had before an unfinished change."""
    work, found = node.record.unfinished, node.survey
    in_name = re.search(r"\.so\.(\d{3,4})\.", found.library or "")
    version = work.before.version if work else in_name[1] if in_name else found.loaded
    return version.partition(".")[0] if version else None


def newest_patch(node: Node) -> str:
    """Return the newest release of its own branch, or the one that it is half-way to. It never goes down."""
    work, packages, branch = node.record.unfinished, node.survey.packages, own_branch(node)
    if work and not work.stranded and work.after.version.partition(".")[0] == branch:
        return work.after.version
    own = (each for each in (*packages.installable, *packages.installed) if each.partition(".")[0] == branch)
    return max(own, key=DriverVersion, default=work.before.version if work else "")


def asked_for(node: Node) -> str | None:
    """Return the branch, if that is all that the node's `driver_version` names."""
    text = node.settings.driver_version
    return None if "." in text or is_patch(node.settings) else str(DriverVersion(text))


def begun_on(node: Node) -> str | None:
    """Return the release of the node's branch that an unfinished rollout has chosen for it."""
    queued, work = node.record.queued, node.record.unfinished
    targets = (queued.target if queued else None, work.after.version if work else None)
    return next((each for each in targets if each and each.partition(".")[0] == asked_for(node)), None)


def _releases(node: Node, branch: str) -> tuple[str, ...]:
    packages = node.survey.packages
    present = [version for version in packages.installed if version.partition(".")[0] == branch]
    return tuple(sorted({*packages.installable, *present}, key=DriverVersion))


def choose_release(branch: str, fleet: Sequence[Node]) -> Choice:
    """Raises RolloutError."""
    if begun := list(filter(None, map(begun_on, fleet))):
        return Choice(max(begun, key=DriverVersion), "which an unfinished rollout has chosen")
    offers = grouped((node.host, _releases(node, branch)) for node in fleet if node.survey.packages.installed)
    if not offers:
        raise RolloutError(f"no selected node has a driver package, so R{branch} names no release")
    if common := set.intersection(*map(set, offers)):
        return Choice(max(common, key=DriverVersion), "the newest release that all selected nodes can install")
    listed = "; ".join(f"{node_list(hosts)}: {', '.join(releases) or 'none'}" for releases, hosts in offers.items())
    advice = "Give a full version to see why a node cannot install it"
    raise RolloutError(f"there is no release of R{branch} that all selected nodes can install ({listed}). {advice}")
