"""A change to another driver, from packages."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from cudafloor.decisions.excuses import with_excuses_of
from cudafloor.rollout.changes import branches
from cudafloor.rollout.changes.change import Aim, Change
from cudafloor.rollout.ports import Controller, Machine
from cudafloor.rollout.settings import Settings, version_in
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.run_record import NodeOutcome, RunRecord
from cudafloor.rollout.stored.node_record import AS_ASKED, LastRollout, NodeRecord, Phase, Queued, Work
from cudafloor.rollout.triage import NodeEnding

_NO_DRIVER = "it has no NVIDIA driver package. The playbooks only change a driver, so install one first"


class DriverUpgrade(Change):
    """Takes each node to its `cudafloor_driver_version`."""

    playbook = "upgrade"
    ignores = ("rollback_to",)

    def check(self, settings: Settings) -> None:
        if settings.driver_version.strip().lower() != branches.PATCH:
            version_in(settings.driver_version, "driver_version", f"`{branches.PATCH}`, ")

    def open_branch(self, node: Node) -> str | None:
        if branches.is_patch(node):
            return branches.own_branch(node)
        return None if branches.begun_on(node) else branches.asked_for(node)

    def aim(self, nodes: Sequence[Node], fleet: Sequence[Node], controller: Controller) -> list[Aim | NodeEnding]:
        asked = {node.host: branches.asked_for(node) for node in nodes}
        releases: dict[str | None, str] = {}
        for branch in sorted(filter(None, set(asked.values()))):
            choice = branches.choose_release(branch, [node for node in nodes if asked[node.host] == branch])
            controller.say(f"R{branch} means {choice.release}, {choice.why}.")
            releases[branch] = choice.release
        aims = []
        for node in nodes:
            named = releases.get(asked[node.host], node.settings.driver_version)
            aims.append(aim_at(node, branches.newest_patch(node) if branches.is_patch(node) else named))
        return aims

    def rollout_of(self, fleet: Sequence[Node]) -> float | None:
        """The latest that has left one of these nodes unfinished, or has not got it to the same target."""
        begun = []
        for node in fleet:
            queued, work = node.record.queued, node.record.work
            if queued and queued.target == node.target:
                begun.append(queued.rollout)
            if work and (work.is_unfinished or (work.has_failed and work.after.version == node.target)):
                begun.append(work.rollout)
        return max(begun, default=None)

    def claimed(self, node: Node, run: RunRecord) -> NodeRecord:
        target, earlier = str(node.target), node.record.queued
        queued = Queued(
            run.rollout, target, run.started, earlier.setback if earlier and earlier.target == target else ""
        )
        last = LastRollout(run.rollout, run.started.at, run.skipped)
        return replace(node.record, queued=queued, last=last)

    def wants_holds(self, node: Node) -> bool:
        return not node.survey.packages.is_held

    def work_for(self, node: Node, machine: Machine, run: RunRecord) -> Work:
        unfinished = node.record.unfinished
        if not unfinished:
            return _new_work(node, machine, run)
        if not node.carries_on:
            return _started_over(unfinished, node, machine, run)
        machine.check_saved(unfinished.goal, is_settled=False)
        return replace(unfinished, rollout=unfinished.rollout if unfinished.is_reverting else run.rollout)


def aim_at(node: Node, wanted: str) -> Aim | NodeEnding:
    """Return what becomes of a node that is to have that release."""
    work = node.record.unfinished
    if not work or _starts_over(work, wanted):
        return Aim(wanted) if wanted and node.survey.packages.installed else NodeEnding(NodeOutcome.SKIPPED, _NO_DRIVER)
    if work.is_reverting or work.version == wanted:
        return Aim(work.version, carries_on=True)
    advice = "finish that, or run rollback or abandon"
    return NodeEnding(NodeOutcome.REFUSED, f"its upgrade to {work.version} is unfinished; {advice}")


def _starts_over(work: Work, wanted: str) -> bool:
    """Only a rollback that a failure set off, and that nothing but an interruption has kept from its end, goes on."""
    if work.is_reverting:
        return bool(work.stranded or work.was_broken or work.why == AS_ASKED)
    return bool(work.stranded) and work.version != wanted


def _new_work(node: Node, machine: Machine, run: RunRecord) -> Work:
    plan, record = node.plan, node.record
    assert plan, "only a node that carries on has no plan"
    sides = machine.solve(str(node.target), keep=not run.is_dry, way_back=not plan.broken, earlier=None)
    on_bus = node.survey.hardware.gpus
    gpus = on_bus if plan.broken else plan.gpus or on_bus
    work = Work(sides.before, sides.after, plan, gpus, run.started.at, run.rollout, started=run.started)
    # One that was left drained has passed no gate, so calling this change off must not return it to service.
    return replace(work, was_broken=plan.broken, is_touched=record.is_left_drained, previous=record.work)


def _started_over(first: Work, node: Node, machine: Machine, run: RunRecord) -> Work:
    """What the node has now is no good to go back to. It keeps the way back of its first attempt, and adds to it."""
    assert node.plan, "only a node that carries on has no plan"
    if not first.was_broken:
        machine.check_saved(first.before, is_settled=False)
    sides = machine.solve(str(node.target), keep=not run.is_dry, way_back=not first.was_broken, earlier=first.before)
    work = replace(first, before=first.before.extended(sides.before), after=sides.after)
    work.baseline = with_excuses_of(first.baseline, node.plan)
    work.planned_at, work.rollout, work.started = run.started.at, run.rollout, run.started
    work.phase, work.is_reverting, work.why = Phase.DRAIN, False, ""
    return work
