"""The ways in which a node that has begun comes to its end."""

from __future__ import annotations

import contextlib

from ...module_utils.programs import StepError
from ..package import counted
from ..screen import progress
from ..screen.text import as_text
from ..state.node import Node
from ..state.node_record import Phase, Work
from ..state.run_record import NodeOutcome, RunRecord
from .claim import ClaimedNode
from .draining import drain_of


def finish(claimed: ClaimedNode, work: Work) -> None:
    """The node is back in service: changed, rolled back, abandoned, or as it was."""
    node, is_abandoned = claimed.node, work.phase is Phase.ABANDONED
    if is_abandoned:
        node.survey.taken_out = _taken_out(claimed)
    elif work.is_touched:
        _check_in_service(claimed, work)
        claimed.ask("prune", keep=[*work.before["files"], *work.after["files"]])
    work.phase, work.is_drained = Phase.ABANDONED if is_abandoned else Phase.DONE, False
    if node.called_off:  # it stays queued
        claimed.let_go(work=work.previous, deadline=None)
    else:
        claimed.let_go(work=work if work.is_touched else work.previous, queued=None, deadline=None)
    with claimed.remarking("any page of it is left firing"):
        claimed.alerts.resolve_page()
    with claimed.ledger.update() as run:
        place = run.places[node.host]
        place.unavailable = bool(node.survey.taken_out) or bool(node.called_off and place.broken)
        if is_abandoned:
            state = f"but {node.survey.taken_out}" if node.survey.taken_out else "and back in service"
            _end(run, node, NodeOutcome.ABANDONED, f"it is healthy, {state}")
        elif node.only_returns:
            _end(run, node, NodeOutcome.ROLLED_BACK, "its driver had not been changed yet")
        elif node.called_off:
            _end(run, node, NodeOutcome.DEFERRED, node.called_off)
        else:
            _end(run, node, NodeOutcome.ROLLED_BACK if work.is_reverting else NodeOutcome.UPGRADED, work.why)
            weigh_canary(run, node, work)


def weigh_canary(run: RunRecord, node: Node, work: Work) -> None:
    """A canary proves its target only if there was something on it that could have failed."""
    place = run.places[node.host]
    if place.is_canary and not work.is_reverting:
        node.remarks.append(_use_of_gpus(node))
    doubt = None
    if not node.gpu_workloads:
        doubt = _nothing_proving(node)
    elif node.settings.require_gpu_use and not node.gpu_workloads_in_use:
        doubt = "had no workload that was seen using a GPU"
    if not doubt or node.settings.allow_idle_canary or work.is_reverting:
        run.proven.add(place.target)
    elif place.target not in run.proven and any(
        not p.outcome and p.target == place.target for p in run.places.values()
    ):
        advice = "If it is well, rerun with -e cudafloor_allow_idle_canary=true"
        run.stop(f"the canary {node.host} {doubt}, so little is proven. {advice}")


def _nothing_proving(node: Node) -> str:
    return "ran only workloads that have not used their GPUs since" if node.idle_workloads else "ran no GPU workload"


def _use_of_gpus(node: Node) -> str:
    if not node.gpu_workloads:
        return f"as the canary it {_nothing_proving(node)}"
    ran = f"as the canary it ran {counted(node.gpu_workloads, 'GPU workload')}"
    if node.gpu_workloads_in_use is None:
        return f"{ran}, whose use of a GPU cannot be seen"
    return f"{ran}, {node.gpu_workloads_in_use or 'none'} seen using a GPU"


def _taken_out(claimed: ClaimedNode) -> str | None:
    try:
        return drain_of(claimed.node, claimed.ask).taken_out()
    except StepError as error:
        return str(error)


def _check_in_service(claimed: ClaimedNode, work: Work) -> None:
    """A health check may dislike the new driver."""
    node, before = claimed.node, claimed.node.survey.taken_out
    node.survey.taken_out = now = _taken_out(claimed)
    if now and not before:
        node.remarks.append(f"since its return, {now}")
        with claimed.ledger.update() as run:
            run.stop(f"{node.host} has gone out of service on {work.version}: {now}")


def strand(claimed: ClaimedNode, work: Work, why: str) -> None:
    """The page comes before the node's record, since the node may be gone."""
    with claimed.ledger.update() as run:
        run.stop(f"{claimed.host} is stranded")
        _end(run, claimed.node, NodeOutcome.STRANDED, why)
    with claimed.remarking("CudaRolloutStranded WAS NOT SENT"):
        claimed.alerts.page(as_text(why), run.started)
        # Only now: without the page, the guard must run out and page in its place.
        with claimed.remarking("its silence is left to expire"):
            claimed.end_silences()
    work.stranded = as_text(why)
    with contextlib.suppress(StepError):
        claimed.note(due_in=0, work=work)


def leave(claimed: ClaimedNode, work: Work, why: str) -> None:
    """An abandoned node that is not shown to be healthy. Its own alerts speak for it from now on."""
    state = "stays drained" if work.is_drained else "is in service"
    with claimed.remarking("its page or its silence is left"):
        claimed.alerts.resolve_page()
        claimed.end_silences()
    with claimed.ledger.update() as run:
        _end(run, claimed.node, NodeOutcome.ABANDONED, f"it {state}: {why}")
        run.places[claimed.host].unavailable = True


def hand_over(claimed: ClaimedNode, why: str) -> None:
    claimed.node.is_claimed = False
    with claimed.ledger.update() as run:
        run.stop(f"{claimed.host}: {why}")
        _end(run, claimed.node, NodeOutcome.SKIPPED, why)


def _end(run: RunRecord, node: Node, outcome: NodeOutcome, why: str) -> None:
    run.end(node.host, outcome, why)
    progress.tell(run, node.host, f"{outcome.value}: {why}" if why else outcome.value)
