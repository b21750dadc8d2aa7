"""Claims a node, puts on it all that the change and its rollback will need, and tries what could fail later."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from ...module_utils.programs import StepError
from .. import release_archive
from ..clients import verdicts
from ..failure_policy import Unreachable
from ..package import spelled
from ..screen.text import as_text
from ..state.ledger import plain
from ..state.node import Node
from ..state.node_record import AS_ASKED, LastRollout, Phase, Queued, Work
from ..state.run_record import NodeOutcome, RunRecord
from .claim import ClaimedNode
from .draining import drain_of
from .turn import add_excuses

_OnNode = Callable[..., Any]


def prepare(claimed: ClaimedNode) -> bool:
    """True if it changed anything."""
    run, outcome = claimed.ledger.read(), claimed.place.outcome
    if run.stopped or outcome not in (None, NodeOutcome.UP_TO_DATE):
        return False
    try:
        if outcome:
            _tidy(claimed, run)
        else:
            _get_ready(claimed, run)
    except Unreachable as error:
        claimed.ledger.end(claimed.host, NodeOutcome.SKIPPED, str(error))
    except StepError as error:
        claimed.ledger.end(claimed.host, NodeOutcome.REFUSED, str(error))
    claimed.ledger.save(claimed.node)
    return claimed.node.is_claimed


def _tidy(claimed: ClaimedNode, run: RunRecord) -> None:
    """A node that needs no change still gets its holds, and loses what an earlier run has left in its record."""
    node = claimed.node
    needs_holds = run.mode == "upgrade" and not node.survey.is_held
    if run.is_dry:
        node.remarks += ["its packages would be held"] if needs_holds else []
        return
    if needs_holds or node.record.queued or node.record.claim:
        claimed.claim(replace(node.record, queued=None))
    if needs_holds:
        with claimed.remarking("its packages are not held"):
            claimed.ask("hold")
            node.remarks.append("its packages are now held")


def _get_ready(claimed: ClaimedNode, run: RunRecord) -> None:
    node = claimed.node
    on_node = claimed.action.on_node if run.is_dry else claimed.ask
    if not run.is_dry and run.mode == "upgrade":
        queued, last = Queued(run.rollout, str(node.target), run.started), LastRollout(run.rollout, run.started.at)
        claimed.claim(replace(node.record, queued=queued, last=last))
    elif not run.is_dry:
        claimed.claim(replace(node.record, queued=None))
    recorded = node.record.work
    if recorded and run.mode == "abandon":
        node.work = replace(recorded, phase=Phase.ABANDONED, stranded="", started=run.started)
    elif recorded and node.only_returns:
        node.work = replace(recorded)
    elif recorded and (node.carries_on or run.mode == "rollback"):
        node.work = work = recorded_work(node, recorded, run)
        next_kernel = node.survey.hardware["next_kernel"]
        on_node("check_saved", saved=work.goal, next_kernel=next_kernel, is_settled=not recorded.is_unfinished)
    else:
        node.work = work = _new_work(node, run, on_node)
    _try_the_gate(node, node.work)
    if run.mode != "abandon":
        node.blockers = drain_of(node, claimed.action.on_node).blockers()
    if not run.is_dry:
        release_archive.provide(claimed.action, node.survey.platform or {})  # for `cudafloor smoke`


def recorded_work(node: Node, recorded: Work, run: RunRecord) -> Work:
    """The node's unfinished work, or the undoing of its last."""
    work = replace(recorded)
    if run.mode == "upgrade" and not work.is_reverting:
        work.rollout = run.rollout
    if run.mode == "rollback" and not work.is_reverting:
        work.is_reverting, work.why, work.started, work.phase = True, AS_ASKED, run.started, Phase.DRAIN
    if node.plan:  # it had finished, and may have been set up anew since
        work.is_touched, work.previous, work.baseline = False, recorded, plain(node.plan)
        work.traits = work.traits if node.plan.broken else None
    return work


def _new_work(node: Node, run: RunRecord, on_node: _OnNode) -> Work:
    plan, settings, unfinished = node.plan, node.settings, node.record.unfinished
    assert plan, "only a node that carries on has no plan"
    sets = on_node(
        "prepare",
        version=node.target,
        renames=settings.package_renames,
        hardware=node.survey.hardware,
        free_mb=settings.min_free_mb,
        keep=not run.is_dry,
        way_back=not (plan.broken or unfinished),
    )
    if unfinished:
        work = started_over(unfinished, sets["after"], sets["before"]["absent"], run)
        add_excuses(work, plan)
        return work
    on_bus = node.survey.hardware["gpus"]
    gpus = on_bus if plan.broken else plan.gpus or on_bus
    work = Work(sets["before"], sets["after"], plain(plan), gpus, run.started.at, run.rollout, started=run.started)
    # One that was left drained has passed no gate, so calling this change off must not return it to service.
    return replace(work, was_broken=plan.broken, is_touched=node.record.is_left_drained, previous=node.record.work)


def started_over(unfinished: Work, after: dict[str, Any], added: list[str], run: RunRecord) -> Work:
    """What the node has now is no good to go back to. It keeps the way back, and all else, of its first attempt."""
    work = replace(unfinished, after=after, planned_at=run.started.at, rollout=run.rollout, started=run.started)
    work.phase, work.is_reverting, work.why = Phase.DRAIN, False, ""
    original = {package["name"] for package in work.before["packages"]}
    work.before = work.before | {"absent": sorted({*work.before["absent"], *added} - original)}
    return work


def _try_the_gate(node: Node, work: Work) -> None:
    """A gate that can never pass would strand the node, after its reboot."""
    settings = node.settings
    verdicts.gate(settings, work, str(node.target), timeout=0)
    with contextlib.suppress(verdicts.Silent):  # the plan has said so, or else the gate will
        node.labels, interval = verdicts.scrape_target(settings)
        if interval and settings.gate_scrapes * interval > settings.gate_timeout:
            raise StepError(
                f"it is scraped every {spelled(interval)}, so the {settings.gate_scrapes} scrapes of"
                f" cudafloor_gate_scrapes do not fit into cudafloor_gate_timeout, {settings.gate_timeout} s"
            )


def let_go(claimed: ClaimedNode) -> None:
    """A claim that cannot be ended is left to the next run, which sees that this one has gone."""
    node, run, place = claimed.node, claimed.ledger.read(), claimed.place
    if not node.is_claimed:
        return
    changes: dict[str, object] = {}
    if place.outcome is NodeOutcome.STRANDED and node.work:  # it may not have been reachable then
        changes = {"work": replace(node.work, stranded=as_text(place.why))}
    elif all(each.started_at is None for each in run.places.values()):  # so there is nothing for a rerun to carry on
        changes = {"queued": None if place.outcome is NodeOutcome.UP_TO_DATE else node.record.queued}
        changes["last"] = node.record.last
    with contextlib.suppress(StepError):
        claimed.let_go(**changes)
