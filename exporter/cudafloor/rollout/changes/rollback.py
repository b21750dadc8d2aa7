"""A change back to the packages that each node has saved."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from cudafloor.config.file import WaiverRow
from cudafloor.facts.versions import DriverVersion
from cudafloor.rollout.changes.change import Aim, Change
from cudafloor.rollout.ports import Controller, Machine
from cudafloor.rollout.settings import Settings, version_in
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.run_record import NodeOutcome, RunRecord
from cudafloor.rollout.stored.node_record import AS_ASKED, NodeRecord, Phase, Work
from cudafloor.rollout.text import grouped, node_list
from cudafloor.rollout.triage import LEFT_DRAINED, NodeEnding


class Rollback(Change):
    """Undoes the latest rollout, or else every upgrade from `cudafloor_rollback_to`."""

    playbook = "rollback"
    goes_back = True
    ignores = ("driver_version",)

    def check(self, settings: Settings) -> None:
        if settings.rollback_to:
            version_in(settings.rollback_to, "rollback_to")

    def aim(self, nodes: Sequence[Node], fleet: Sequence[Node], controller: Controller) -> list[Aim | NodeEnding]:
        latest = _changed_by_latest_rollout(fleet)
        aims = [_aim(node, latest) for node in nodes]
        left = [node for node, aim in zip(nodes, aims, strict=True) if not isinstance(aim, Aim)]
        if len(left) < len(nodes) and (offers := _offers(left)):
            controller.say(f"Some nodes keep their upgrade. {offers}.")
        return aims

    def rollout_of(self, fleet: Sequence[Node]) -> float | None:
        return max((node.record.work.rollout for node in fleet if node.target and node.record.work), default=None)

    def waivers(self, node: Node) -> list[WaiverRow]:
        """What failed before the upgrade will fail again, and that is no reason to refuse."""
        failing = node.record.work.baseline.failing_now if node.record.work else ()
        return [
            WaiverRow(each.image, each.reason, "it failed before the upgrade too") for each in failing if each.image
        ]

    def claimed(self, node: Node, run: RunRecord) -> NodeRecord:
        """Whoever rolls a driver back no longer trusts its canary."""
        return replace(node.record, queued=None, proof=None)

    def work_for(self, node: Node, machine: Machine, run: RunRecord) -> Work:
        recorded = node.record.work
        assert recorded, "only a node with recorded work has an aim"
        work = replace(recorded)
        if node.only_returns:
            return work
        if not work.is_reverting:
            work.is_reverting, work.why, work.started, work.phase = True, AS_ASKED, run.started, Phase.DRAIN
        if node.plan:  # it had finished, and may have been set up anew since
            work.is_touched, work.previous, work.baseline = False, recorded, node.plan
            work.traits = work.traits if node.plan.broken else None
        machine.check_saved(work.goal, is_settled=not recorded.is_unfinished)
        return work

    def shortfall(self, run: RunRecord, fleet: Sequence[Node]) -> str | None:
        if any(node.target for node in fleet):
            return None
        return f"it found nothing to undo. {_offers(fleet) or 'No selected node has an upgrade that can be undone'}"


def _changed_by_latest_rollout(fleet: Sequence[Node]) -> set[str]:
    """Whatever their targets were. It is never an older rollout, even if the latest has changed no node."""
    works = {node.host: node.record.work for node in fleet if node.record.work}
    times = [(work.planned_at, work.rollout) for work in works.values()]
    times += [(node.record.last.run, node.record.last.rollout) for node in fleet if node.record.last]
    _, latest = max(times, default=(0, 0))
    own = {host for host, work in works.items() if work.rollout == latest}
    own |= _rollouts_that_skipped(own, fleet)
    # A record without a format number does not say which runs belong together, so there the version has to.
    versions = {works[host].after.version for host in own if works[host].is_migrated}
    return own | {host for host, work in works.items() if work.is_migrated and work.after.version in versions}


def _rollouts_that_skipped(retried: set[str], fleet: Sequence[Node]) -> set[str]:
    """Return the nodes of the rollouts that had to skip one of those nodes on its way to the same version."""
    works = {node.host: node.record.work for node in fleet if node.record.work}
    rollouts = {
        last.rollout
        for node in fleet
        if (last := node.record.last) and node.host in works and works[node.host].rollout == last.rollout
        if any(
            works[host].after.version == works[node.host].after.version for host in retried.intersection(last.skipped)
        )
    }
    earlier = {host for host, work in works.items() if work.rollout in rollouts} - retried
    return earlier and earlier | _rollouts_that_skipped(retried | earlier, fleet)


def _offers(nodes: Sequence[Node]) -> str:
    """Return the ways to roll those nodes back, if there are any."""
    ways_back = grouped((node.host, _way_back(node)) for node in nodes)
    aims = ((aim, hosts) for aim, hosts in ways_back.items() if isinstance(aim, Aim))
    return "; ".join(f"-e cudafloor_rollback_to={aim.target} would roll back {node_list(hosts)}" for aim, hosts in aims)


def _aim(node: Node, latest: Collection[str]) -> Aim | NodeEnding:
    work, aim = _undoable(node), _way_back(node)
    wanted = DriverVersion.maybe(node.settings.rollback_to)
    if not work:
        return _other_version(node, wanted, "it has saved no packages to go back to") if wanted else aim
    if wanted and not _is_release_of(work.before.version, wanted):
        return _other_version(node, wanted, f"its saved packages are of {work.before.version}")
    if not (wanted or work.is_unfinished or node.host in latest):
        advice = f"to undo that, set cudafloor_rollback_to={work.before.version}"
        return NodeEnding(NodeOutcome.UP_TO_DATE, f"an earlier rollout upgraded it; {advice}")
    return aim


def _is_release_of(release: str | None, wanted: DriverVersion) -> bool:
    version = DriverVersion.maybe(release or "")
    return bool(version and wanted.could_be(version))


def _other_version(node: Node, wanted: DriverVersion, why: str) -> NodeEnding:
    """Return how a node ends that has no way back to the wanted version."""
    if node.record.is_left_drained:
        return LEFT_DRAINED
    if node.record.unfinished:
        return NodeEnding(NodeOutcome.SKIPPED, f"{why}, and its change is unfinished")
    if _is_release_of(node.survey.loaded, wanted):
        return NodeEnding(NodeOutcome.UP_TO_DATE)
    return NodeEnding(NodeOutcome.SKIPPED, f"{why}; upgrade can take it to {wanted.label}", is_in_service=True)


def _undoable(node: Node) -> Work | None:
    """Return the node's work, unless that is abandoned or is undone already."""
    work = node.record.work
    if not work or work.phase is Phase.ABANDONED or (work.is_reverting and not work.is_unfinished):
        return None
    return work


def _way_back(node: Node) -> Aim | NodeEnding:
    """Return what a rollback would do with the node, whichever rollout changed it."""
    if node.record.is_left_drained:
        return LEFT_DRAINED
    if not (work := _undoable(node)):
        return NodeEnding(NodeOutcome.UP_TO_DATE, "it has nothing to roll back")
    if work.was_broken and work.is_touched:
        advice = "; run upgrade or abandon" if work.is_unfinished else ""
        why = f"it was broken before its upgrade, so there is nothing to go back to{advice}"
        return NodeEnding(NodeOutcome.SKIPPED, why, is_in_service=not work.is_unfinished)
    if not work.is_unfinished and work.version not in node.survey.packages.installed:
        return NodeEnding(NodeOutcome.REFUSED, f"its driver has been changed since the upgrade to {work.version}")
    only_returns = work.is_unfinished and not (work.is_touched or work.is_reverting)
    return Aim(work.before.version, work.is_unfinished, only_returns)
