"""When a canary has proven its target, in this run or in an earlier one."""

from __future__ import annotations

from collections.abc import Sequence

from cudafloor.inputs.text import counted
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.ports import Monitoring
from cudafloor.rollout.settings import Settings
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.run_record import NodeOutcome, RunRecord
from cudafloor.rollout.stored.node_record import Proof


def proof_by(node: Node, target: str) -> Proof:
    """Return what that canary has just shown."""
    counts = node.gpu_workloads or 0, node.gpu_workloads_in_use, node.idle_workloads
    return Proof(target, node.host, node.settings.instance, node.settings.canary_soak, *counts)


def doubt_of(proof: Proof, settings: Settings) -> str | None:
    """Return why it is not enough. A canary proves its target only if something on it could have failed."""
    if settings.allow_idle_canary:
        return None
    if not proof.gpu_workloads:
        return _nothing_proving(proof)
    if settings.require_gpu_use and not proof.gpu_workloads_in_use:
        return "had no workload that was seen using a GPU"
    return None


def _nothing_proving(proof: Proof) -> str:
    return "ran only workloads that have not used their GPUs since" if proof.idle_workloads else "ran no GPU workload"


def what_it_ran(proof: Proof) -> str:
    if not proof.gpu_workloads:
        return _nothing_proving(proof)
    ran = f"ran {counted(proof.gpu_workloads, 'GPU workload')}"
    if proof.gpu_workloads_in_use is None:
        return f"{ran}, whose use of a GPU cannot be seen"
    return f"{ran}, {proof.gpu_workloads_in_use or 'none'} seen using a GPU"


def weigh(run: RunRecord, proof: Proof, settings: Settings) -> None:
    """Let the other nodes of its target go on, or halt."""
    doubt = doubt_of(proof, settings)
    if not doubt:
        run.proven.add(proof.target)
    elif any(not place.outcome and place.target == proof.target for place in run.places.values()):
        advice = "If it is well, rerun with -e cudafloor_allow_idle_canary=true"
        run.halt(proof.canary, f"the canary {proof.canary} {doubt}, so little is proven. {advice}")


def recall(run: RunRecord, fleet: Sequence[Node], prometheus: Monitoring) -> None:
    """Take up the proofs of earlier runs that still hold, and that are enough by today's settings."""
    by_name = {node.host: node for node in fleet}
    waiting = [node for node in fleet if run.places[node.host].is_waiting]
    for proof in dict.fromkeys(node.record.proof for node in fleet if node.record.proof):
        followers = [node.settings for node in waiting if node.target == proof.target]
        is_enough = all(each.canary_soak <= proof.soak and not doubt_of(proof, each) for each in followers)
        canary = by_name.get(proof.canary)
        # The operator may have chosen another canary since.
        is_wanted = bool(canary and canary.settings.canary) or not any(each.canary for each in followers)
        if not (followers and is_enough and is_wanted):
            continue
        if _is_up_to_date(run, canary, proof) if canary else _is_healthy(proof, followers[0], prometheus):
            run.proven.add(proof.target)
            run.proofs[proof.target] = proof


def _is_up_to_date(run: RunRecord, canary: Node, proof: Proof) -> bool:
    place = run.places[canary.host]
    is_on_it = proof.target in (canary.survey.loaded, canary.survey.kernel)
    return place.outcome is NodeOutcome.UP_TO_DATE and not place.unavailable and is_on_it


def _is_healthy(proof: Proof, settings: Settings, prometheus: Monitoring) -> bool:
    """Return whether a canary that is not among the selected nodes is still healthy on its target driver."""
    try:
        plan = prometheus.plan(settings, proof.target, [proof.instance], [], False)[proof.instance]
    except RolloutError:
        return False
    return plan.known and not plan.broken and str(plan.driver) == proof.target
