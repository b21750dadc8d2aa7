"""The steps that look at all the nodes at once."""

from __future__ import annotations

import collections
import time
from collections.abc import Collection, Sequence

from ansible.utils.display import Display

from ...module_utils.programs import StepError
from .. import branches, schedule, triage
from ..clients import alertmanager, verdicts
from ..clients.node_alerts import NodeAlerts
from ..screen import preflight
from ..screen.text import grouped, node_list
from ..settings import end_of_window, share_of
from ..state.ledger import Ledger
from ..state.node import Node
from ..state.run_record import NodeOutcome, RunRecord
from ..triage import Aim, NodeEnding


def _open(run: RunRecord, fleet: Sequence[Node]) -> list[Node]:
    return [node for node in fleet if not run.places[node.host].outcome]


def _stop_if_refused(run: RunRecord, present: Collection[str]) -> None:
    for name in (name for name, place in run.places.items() if name not in present and place.is_waiting):
        run.end(name, NodeOutcome.REFUSED, "one of its checks failed; the cause is further up")
    if refused := run.named(NodeOutcome.REFUSED):
        others = f", and for {len(refused) - 1} more" if refused[1:] else ""
        run.stop(f"refused for {refused[0]}{others}: {run.places[refused[0]].why}")


def _end(run: RunRecord, node: Node, ending: NodeEnding) -> None:
    was_unavailable = run.places[node.host].unavailable
    run.end(node.host, ending.outcome, ending.why)
    if ending.is_in_service:
        run.places[node.host].unavailable = was_unavailable


def plan(ledger: Ledger, present: Collection[str]) -> None:
    fleet = ledger.nodes()
    for node, names in zip(fleet, triage.own_names(fleet).values(), strict=True):
        node.names = names
    with ledger.update() as run:
        try:
            _set_limits(run, fleet)
            _aim(run, [node for node in _open(run, fleet) if node.host in present], triage.latest_rollout(fleet))
            remaining = _open(run, fleet)
            _check_one_target_each(remaining)
            _judge(run, [node for node in remaining if node.target and not node.carries_on])
            for access in {repr(node.settings.alertmanager): node.settings.alertmanager for node in remaining}.values():
                alertmanager.call(access, "GET", "status")
        except StepError as error:
            run.stop(str(error))
        run.rollout = triage.continued_rollout(fleet) or run.started.at
        _stop_if_refused(run, present)
    for node in fleet:
        ledger.save(node)


def _set_limits(run: RunRecord, fleet: Sequence[Node]) -> None:
    size = len(run.places) - len(run.named(NodeOutcome.NO_GPU))
    for node in fleet:
        for name, value in node.settings.fleet_wide.items():
            if value != fleet[0].settings.fleet_wide[name]:
                raise StepError(f"{name} must be the same for all nodes; {fleet[0].host} and {node.host} differ")
    for settings in (node.settings for node in fleet[:1]):
        run.limit = share_of(size, settings.max_unavailable, "max_unavailable")
        run.batch_size = share_of(size, settings.batch_size, "batch_size")
        run.window_end = end_of_window(settings.window_end)


def _aim(run: RunRecord, fleet: Sequence[Node], latest: Collection[str]) -> None:
    releases = _releases(fleet) if run.mode == "upgrade" else {}
    for node in fleet:
        place = run.places[node.host]
        if run.mode == "upgrade":
            aim = triage.aim_upgrade(node, releases.get(node.settings.branch, node.settings.driver_version))
        else:
            aim = triage.aim_rollback(node, latest) if run.mode == "rollback" else triage.aim_abandon(node)
        if not isinstance(aim, Aim):
            _end(run, node, aim)
            continue
        node.target, node.carries_on = aim
        place.target, work = aim.target, node.record.unfinished
        node.only_returns = bool(run.mode == "rollback" and work and not (work.is_touched or work.is_reverting))
        place.untouched &= not node.only_returns
        if run.mode == "abandon":  # it only gives nodes back, so none waits for another
            place.resumed, place.untouched = True, False
            run.proven.add(aim.target)


def _releases(fleet: Sequence[Node]) -> dict[str | None, str]:
    """For each bare branch that is asked for."""
    releases: dict[str | None, str] = {}
    for branch in sorted({node.settings.branch for node in fleet if node.settings.branch}):
        choice = branches.choose_release(branch, [node for node in fleet if node.settings.branch == branch])
        Display().display(f"R{branch} means {choice.release}, {choice.why}.")
        releases[branch] = choice.release
    return releases


def _check_one_target_each(fleet: Sequence[Node]) -> None:
    """Or one node's health would pass another's gate."""
    targets = ((node.host, (repr(sorted(node.settings.prometheus.items())), node.settings.instance)) for node in fleet)
    for (_, instance), hosts in grouped(targets).items():
        if hosts[1:]:
            raise StepError(f"{hosts[0]} and {hosts[1]} have the same cudafloor_instance, {instance}")


def _judge(run: RunRecord, fleet: Sequence[Node]) -> None:
    """Nodes are planned together where they can be, since a pod or job seen on one may move to another."""
    is_rollback = run.mode == "rollback"
    excused = {repr(each): each for node in fleet for each in triage.rollback_waivers(node) if is_rollback}
    groups = collections.defaultdict(list)
    for node in fleet:
        config = verdicts.question(node.settings, excused.values())
        groups[config, str(node.target), node.settings.look_back].append(node)
    for (config, driver, look_back), group in groups.items():
        plans = verdicts.plan(config, driver, look_back, [node.settings.instance for node in group], is_rollback)
        for node in group:
            node.plan, place = plans[node.settings.instance], run.places[node.host]
            place.broken, place.unavailable = node.plan.broken, place.unavailable or node.plan.broken
            if ending := triage.weigh_plan(node, node.plan, node.settings.repair or is_rollback):
                _end(run, node, ending)


def line_up(ledger: Ledger, present: Collection[str]) -> list[str]:
    """The nodes to change, in order; none, if any was refused. One that has nothing to do follows them.

    Without that one, Ansible would skip the report if it lost all the others.
    """
    fleet = {node.host: node for node in ledger.nodes()}
    with ledger.update() as run:
        _stop_if_refused(run, present)
        if run.mode != "abandon" and len(run.named(NodeOutcome.SKIPPED, NodeOutcome.NO_GPU)) == len(run.places):
            run.stop("there is no GPU node that can be changed")
        schedule.line_up(run)
        if run.queue and not run.stopped and run.mode != "abandon":
            Display().display(preflight.describe(run, [fleet[name] for name in run.queue]))
        if run.stopped or run.is_dry:
            schedule.foretell(run, time.time())
    if not (run.stopped or run.is_dry):
        settled = run.named(NodeOutcome.UP_TO_DATE, *([NodeOutcome.SKIPPED] if run.mode == "abandon" else []))
        _resolve_pages(ledger, [fleet[name] for name in settled])
    return run.queue + [name for name in present if name not in run.queue][:1]


def _resolve_pages(ledger: Ledger, fleet: Sequence[Node]) -> None:
    """Of nodes that need no change, or are abandoned while unreachable. One that is gone must not page for ever."""
    for node in fleet:
        alerts = NodeAlerts(node.settings, node.host, node.labels)
        try:
            node.remarks += ["its page is resolved"] if any([alerts.resolve_page(), alerts.end_guard()]) else []
        except StepError as error:
            node.remarks.append(f"any page of it is left firing: {error}")
            ledger.save(node)
            return  # Alertmanager would keep the other nodes waiting too
        ledger.save(node)


def close(ledger: Ledger) -> None:
    """A node that is still active was dropped by Ansible, which runs nothing more for such a host."""
    with ledger.update() as run:
        lost = {name: place.waiting_for for name, place in run.places.items() if place.is_active}
        for name, place in run.places.items():
            if name in lost:
                run.stop(f"{name} is stranded")
                run.end(name, NodeOutcome.STRANDED, f"Ansible lost it in {lost[name]}")
            elif place.is_waiting:
                run.end(name, NodeOutcome.NOT_STARTED, "its turn never came")
        if run.stop_request and run.named(NodeOutcome.NOT_STARTED, NodeOutcome.DEFERRED):
            run.stop(f"{run.stop_request}. Run the playbook again to carry on")
        for name in run.named(NodeOutcome.NOT_STARTED):
            run.stop(f"{name} was not started: {run.places[name].why}")
        left = [name for name in run.named(NodeOutcome.ABANDONED, NodeOutcome.SKIPPED) if run.places[name].unavailable]
        if left and run.mode == "abandon":
            run.stop(f"{node_list(left)} did not return to service. Fix the cause, and run abandon again")
        run.ended_at = time.time()
    guarded = [name for name, place in run.places.items() if place.is_guarded and place.has_returned]
    for node in filter(None, map(ledger.node, [*lost, *guarded])):
        _end_silences(ledger, node)


def _end_silences(ledger: Ledger, node: Node) -> None:
    """Of a node that Ansible has lost, or that returned while Alertmanager did not answer."""
    alerts = NodeAlerts(node.settings, node.host, node.labels)
    with ledger.lock(node.host), ledger.update() as run:
        try:
            if run.places[node.host].outcome is NodeOutcome.STRANDED:
                alerts.page(run.places[node.host].why, run.started)
            alerts.end_guard()
            alerts.end_silence()
        except StepError as error:
            run.stop(f"{node.host} will page as interrupted until a playbook runs for it again: {error}")
