"""A node's wait for its turn, and the last checks before it begins."""

from __future__ import annotations

import time

from ...module_utils.programs import StepError
from .. import schedule, triage
from ..clients import verdicts
from ..failure_policy import Unreachable
from ..package import NodePlan
from ..state.ledger import plain
from ..state.node_record import Work
from ..state.run_record import NodeOutcome
from ..triage import NodeEnding
from .claim import ClaimedNode

_EXCUSES = ("failing_now", "still_failing", "waived", "excused")


def take_turn(claimed: ClaimedNode, work: Work) -> bool:
    """False if the node has ended instead."""
    ledger, host = claimed.ledger, claimed.host

    def is_admitted() -> bool:
        with ledger.update() as run:
            return schedule.admit(run, host, time.time())

    ledger.wait(is_admitted)
    if not claimed.place.is_active:
        return False
    try:
        ending = _last_checks(claimed, work)
    except Unreachable as error:
        ending = NodeEnding(NodeOutcome.SKIPPED, str(error))
    except StepError as error:
        ending = NodeEnding(NodeOutcome.NOT_STARTED, str(error))
    with ledger.update() as run:
        if ending:
            run.end(host, ending.outcome, ending.why)
            run.places[host].started_at, run.places[host].is_canary = None, False
            if ending.outcome is not NodeOutcome.SKIPPED and not run.stop_request:
                run.stop(f"{host}: {ending.why}")
        elif work.is_reverting and run.mode == "upgrade":
            run.stop(f"{host} failed in an earlier run")
    return not ending


def _last_checks(claimed: ClaimedNode, work: Work) -> NodeEnding | None:
    """Hours may have passed. Workloads have come and gone, and Prometheus or the node may have failed."""
    node, settings = claimed.node, claimed.settings
    claimed.note()
    run = claimed.ledger.read()
    if run.stop_request:
        return NodeEnding(NodeOutcome.NOT_STARTED, "the rollout stopped")
    if claimed.place.resumed:
        return None
    is_rollback = run.mode == "rollback"
    config = verdicts.question(settings, triage.rollback_waivers(node) if is_rollback else ())
    fresh = verdicts.plan(config, work.version, settings.look_back, [settings.instance], is_rollback)[settings.instance]
    add_excuses(work, fresh)
    if not is_rollback:  # the gate compares with what worked until now
        work.baseline["time"] = fresh.time
        node.plan = fresh
    work.was_broken |= fresh.broken and not is_rollback
    return triage.weigh_plan(node, fresh, settings.repair or is_rollback)


def add_excuses(work: Work, plan: NodePlan) -> None:
    """What fails by that plan does not count at the gate either."""
    work.baseline |= {kind: [*work.baseline.get(kind, ()), *plain(getattr(plan, kind))] for kind in _EXCUSES}
