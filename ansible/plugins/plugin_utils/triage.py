"""Before any node is touched: which are to be changed, and to what; which are left out; which forbid the run."""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from .clients.node_alerts import without_port
from .package import NodePlan
from .state.node import Node
from .state.node_record import AS_ASKED, Phase, Work
from .state.run_record import NodeOutcome

_NO_DRIVER = "it has no NVIDIA driver package. The playbooks only change a driver, so install one first"


class NodeEnding(NamedTuple):
    outcome: NodeOutcome
    why: str = ""
    is_in_service: bool = False
    """It is skipped, and yet known to work."""


_LEFT_DRAINED = NodeEnding(
    NodeOutcome.SKIPPED, "it was abandoned and is still drained; abandon returns it once it is healthy"
)


class Aim(NamedTuple):
    target: str
    carries_on: bool = False


def aim_upgrade(node: Node, wanted: str) -> Aim | NodeEnding:
    work = node.record.unfinished
    if not node.survey.installed and (not work or _starts_over(work, wanted)):
        return NodeEnding(NodeOutcome.SKIPPED, _NO_DRIVER)
    if not work or _starts_over(work, wanted):
        return Aim(wanted)
    if work.is_reverting or work.version == wanted:
        return Aim(work.version, carries_on=True)
    advice = "finish that, or run rollback or abandon"
    return NodeEnding(NodeOutcome.REFUSED, f"its upgrade to {work.version} is unfinished; {advice}")


def _starts_over(work: Work, wanted: str) -> bool:
    """Only a rollback that a failure set off, and that nothing but an interruption has kept from its end, goes on."""
    if work.is_reverting:
        return bool(work.stranded or work.was_broken or work.why == AS_ASKED)
    return bool(work.stranded) and work.version != wanted


def latest_rollout(fleet: Sequence[Node]) -> set[str]:
    """The nodes that it changed. `rollback` undoes those, whatever their targets were, and never an older rollout."""
    works = {node.host: node.record.work for node in fleet if node.record.work}
    times = [(work.planned_at, work.rollout) for work in works.values()]
    times += [(node.record.last.run, node.record.last.rollout) for node in fleet if node.record.last]
    _, latest = max(times, default=(0, 0))
    own = {host for host, work in works.items() if work.rollout == latest}
    # A record without a format number does not say which runs belong together, so there the version has to.
    versions = {works[host].after["version"] for host in own if works[host].is_migrated}
    return own | {host for host, work in works.items() if work.is_migrated and work.after["version"] in versions}


def aim_rollback(node: Node, latest: Collection[str]) -> Aim | NodeEnding:
    work = node.record.work
    if node.record.is_left_drained:
        return _LEFT_DRAINED
    if not work or work.phase is Phase.ABANDONED or (work.is_reverting and not work.is_unfinished):
        return NodeEnding(NodeOutcome.UP_TO_DATE, "it has nothing to roll back")
    if not work.is_unfinished and node.host not in latest:
        return NodeEnding(NodeOutcome.UP_TO_DATE, "an earlier rollout upgraded it; to undo that, select only its nodes")
    if work.was_broken and work.is_touched:
        advice = "; run upgrade or abandon" if work.is_unfinished else ""
        why = f"it was broken before its upgrade, so there is nothing to go back to{advice}"
        return NodeEnding(NodeOutcome.SKIPPED, why, is_in_service=not work.is_unfinished)
    if not work.is_unfinished and work.version not in node.survey.installed:
        return NodeEnding(NodeOutcome.REFUSED, f"its driver has been changed since the upgrade to {work.version}")
    return Aim(str(work.before["version"]), carries_on=work.is_unfinished)


def aim_abandon(node: Node) -> Aim | NodeEnding:
    work = node.record.work
    if work and (work.is_unfinished or work.is_drained):
        return Aim(node.survey.loaded or work.version, carries_on=True)
    return NodeEnding(NodeOutcome.UP_TO_DATE, "it has no unfinished work")


def continued_rollout(fleet: Iterable[Node]) -> float | None:
    """The latest rollout that was taking one of these nodes to the same target, and has not got there."""
    plans = ((node, node.record.queued, node.record.unfinished) for node in fleet)
    begun = [
        plan.rollout
        for node, queued, work in plans
        for plan, target in ((queued, queued and queued.target), (work, work and work.after["version"]))
        if plan and target == node.target
    ]
    return max(begun, default=None)


def rollback_waivers(node: Node) -> list[dict[str, str]]:
    """What failed before the upgrade will fail again, and that is no reason to refuse."""
    failing = node.record.work.baseline.get("failing_now", ()) if node.record.work else ()
    why = "it failed before the upgrade too"
    return [{"image": each["image"], "reason": each["reason"], "why": why} for each in failing if each["image"]]


def _listed(entries: Sequence[object]) -> str:
    return "; ".join(map(str, entries[:3])) + (f"; and {len(entries) - 3} more" if entries[3:] else "")


def weigh_plan(node: Node, plan: NodePlan, may_repair: bool) -> NodeEnding | None:
    """None for a node that is to be changed."""
    settings, survey = node.settings, node.survey
    if plan.blocked:
        return NodeEnding(
            NodeOutcome.REFUSED, f"{node.target} would break {_listed(plan.breaks)}" if plan.breaks else plan.why
        )
    if not plan.known:
        return NodeEnding(
            NodeOutcome.SKIPPED, f"it is not known as {settings.node_label}={settings.instance}: {plan.why}"
        )
    if plan.driver and survey.loaded and str(plan.driver) != survey.loaded:
        claimed = f"Prometheus shows {plan.driver} for {settings.instance}"
        return NodeEnding(NodeOutcome.SKIPPED, f"it runs {survey.loaded}, but {claimed}")
    if node.record.unfinished:  # it is still owed its return to service
        return None
    if plan.broken and not may_repair:
        faults = ", ".join(entry.reason for entry in plan.failing_now if entry.image is None)
        return NodeEnding(
            NodeOutcome.SKIPPED, f"it is already broken ({faults}); cudafloor_repair=true would include it"
        )
    if not plan.broken and survey.installed == [node.target] == [survey.loaded]:
        return _LEFT_DRAINED if node.record.is_left_drained else NodeEnding(NodeOutcome.UP_TO_DATE)
    return None


def remarks_on(plan: NodePlan) -> list[str]:
    kinds = {"fixes": plan.mended, "waived": plan.waived, "cannot judge": plan.not_known, "risks": plan.risks}
    shown = {entry.key for entry in (*plan.mended, *plan.waived)}
    excused = [each for each in plan.excused if (each.image, each.reason) not in shown]
    return [f"{kind} {_listed(entries)}" for kind, entries in (*kinds.items(), ("excuses", excused)) if entries]


def own_names(fleet: Sequence[Node]) -> dict[str, list[str]]:
    """A name that two nodes share, such as a gateway's address, must not silence either."""
    names = {node.host: {*node.names, without_port(node.settings.instance)} - {""} for node in fleet}
    scopes = {node.host: tuple(sorted(node.settings.alert_labels.items())) for node in fleet}
    uses = collections.Counter((scopes[host], name) for host in names for name in names[host])
    return {host: sorted(name for name in names[host] if uses[scopes[host], name] == 1) for host in names}
