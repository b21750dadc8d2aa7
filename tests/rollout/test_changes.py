"""Which nodes a run changes, and to what."""

import pytest

from cudafloor.decisions.report import Entry, Gate, NodePlan
from cudafloor.facts.versions import DriverVersion
from cudafloor.rollout import canary, triage
from cudafloor.rollout.adapters.controller import ThisController
from cudafloor.rollout.changes.abandon import Abandon
from cudafloor.rollout.changes.branches import choose_release
from cudafloor.rollout.changes.change import Aim
from cudafloor.rollout.changes.rollback import Rollback
from cudafloor.rollout.changes.upgrade import DriverUpgrade, aim_at
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.state.run_record import NodeOutcome
from cudafloor.rollout.steps.work import proving
from cudafloor.rollout.stored.node_record import AS_ASKED, LastRollout, Phase, Proof, Queued
from cudafloor.verdict.status import Status
from tests.rollout.records import ANN, node, settings, work
from tests.stand_in.host import R570, R580

R595, NEWER_R580 = "595.45.04", "580.126.20"
HALF_WAY = {"phase": Phase.INSTALL, "is_touched": True}
REVERTING = HALF_WAY | {"is_reverting": True, "why": "the gate failed"}


def finished(installed, **given):
    return node(installed=(installed,), recorded=work(phase=Phase.DONE, is_touched=True, **given))


def rollback_of(*fleet):
    for number, each in enumerate(fleet):
        each.host = f"gpu{number}"
    aims = Rollback().aim(fleet, fleet, ThisController(print))
    return [aim[0] for aim in aims]


@pytest.mark.parametrize(
    ("plan", "may_repair", "outcome", "why"),
    [
        ({"known": False, "why": "no series"}, True, NodeOutcome.SKIPPED, "not known as instance=gpu1: no series"),
        ({"driver": DriverVersion(R580)}, True, NodeOutcome.SKIPPED, f"it runs {R570}, but Prometheus shows {R580}"),
        ({"broken": True, "failing_now": (Entry(None, "gpu_missing"),)}, False, NodeOutcome.SKIPPED, "(gpu_missing)"),
        ({"blocked": True, "why": "a downgrade, with x: unreadable"}, True, NodeOutcome.REFUSED, "unreadable"),
        ({"broken": True}, True, None, None),
        ({}, False, None, None),
    ],
)
def test_what_the_plan_means_for_a_node(plan, may_repair, outcome, why):
    node_plan = NodePlan(Status.OK, **{"known": True, "driver": DriverVersion(R570), **plan})
    ending = triage.weigh_plan(node(), node_plan, may_repair)
    assert ending is None if outcome is None else (ending.outcome, why in ending.why) == (outcome, True)


def test_a_stranded_node_that_was_put_on_the_target_by_hand_is_still_taken_through():
    fixed = node(survey={"loaded": R580}, installed=(R580,), recorded=work(**REVERTING, stranded="no module"))
    assert triage.weigh_plan(fixed, NodePlan(Status.OK, known=True, driver=DriverVersion(R580)), False) is None


@pytest.mark.parametrize(
    ("recorded", "wanted", "expected"),
    [
        (HALF_WAY, R580, Aim(R580, carries_on=True)),
        (HALF_WAY | {"stranded": "no Prometheus"}, R580, Aim(R580, carries_on=True)),
        (HALF_WAY | {"stranded": "no module"}, R595, Aim(R595)),
        (REVERTING, R580, Aim(R570, carries_on=True)),
        (REVERTING | {"stranded": "no module"}, R580, Aim(R580)),
        (REVERTING | {"was_broken": True}, R595, Aim(R595)),
        (REVERTING | {"why": AS_ASKED}, R580, Aim(R580)),
        ({"phase": Phase.ABANDONED, "is_reverting": True}, R595, Aim(R595)),
    ],
)
def test_where_upgrade_takes_a_node_that_has_a_record(recorded, wanted, expected):
    assert aim_at(node(recorded=work(**recorded)), wanted) == expected


def test_an_interrupted_upgrade_is_finished_before_another_begins():
    assert aim_at(node(recorded=work(**HALF_WAY)), R595).outcome is NodeOutcome.REFUSED


def test_a_node_with_no_driver_is_skipped_with_advice_that_works():
    ending = aim_at(node(survey={"loaded": None}, installed=(), repair=True), R580)
    assert ending.outcome is NodeOutcome.SKIPPED
    assert "install one first" in ending.why


def test_rollback_undoes_every_target_of_the_latest_rollout_and_no_other():
    assert rollback_of(
        finished(R580, planned_at=2),
        finished(R595, planned_at=2, after=R595),
        finished(R580, planned_at=1.5, rollout=2),
        finished(R580, planned_at=1),
        finished(R570, planned_at=2, is_reverting=True),
        finished(NEWER_R580, planned_at=2),
        node(),
    ) == [R570, R570, R570, NodeOutcome.UP_TO_DATE, NodeOutcome.UP_TO_DATE, NodeOutcome.REFUSED, NodeOutcome.UP_TO_DATE]


def test_a_rollout_that_changed_no_node_does_not_turn_rollback_on_the_one_before():
    spared = finished(R580, planned_at=1)
    spared.record.last = LastRollout(2, 2)
    assert rollback_of(spared, finished(R580, planned_at=1)) == [NodeOutcome.UP_TO_DATE] * 2


def test_runs_from_before_the_format_number_belong_together_by_their_version():
    old = {"is_migrated": True}
    assert rollback_of(
        finished(R580, planned_at=3, **old),
        finished(R595, planned_at=3, after=R595, **old),
        finished(R580, planned_at=2, **old),
        finished(NEWER_R580, planned_at=1, after=NEWER_R580, **old),
    ) == [R570, R570, R570, NodeOutcome.UP_TO_DATE]


def test_a_node_that_was_left_drained_is_never_called_up_to_date():
    left = node(survey={"loaded": R580}, installed=(R580,), recorded=work(phase=Phase.ABANDONED, is_drained=True))
    ending = triage.weigh_plan(left, NodePlan(Status.OK, known=True, driver=DriverVersion(R580)), True)
    assert (ending.outcome, "still drained" in ending.why) == (NodeOutcome.SKIPPED, True)
    assert rollback_of(left) == [NodeOutcome.SKIPPED]


def test_an_abandoned_canary_does_not_turn_rollback_on_the_rollout_before():
    abandoned = node(recorded=work(planned_at=2, phase=Phase.ABANDONED))
    assert rollback_of(abandoned, finished(R580, planned_at=1)) == [NodeOutcome.UP_TO_DATE] * 2


@pytest.mark.parametrize("state", [{"phase": Phase.DONE, "is_touched": True}, HALF_WAY, REVERTING])
def test_rollback_never_goes_back_to_what_was_broken(state):
    assert rollback_of(node(installed=(R580,), recorded=work(was_broken=True, **state))) == [NodeOutcome.SKIPPED]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"queued": Queued(5, R580, ANN)}, 5),
        ({"recorded": work(planned_at=6, **HALF_WAY)}, 6),
        ({"recorded": work(planned_at=7, **REVERTING | {"phase": Phase.DONE})}, 7),
        ({"recorded": work(planned_at=7, phase=Phase.DONE, is_reverting=True, why=AS_ASKED)}, None),
        ({"queued": Queued(5, R595, ANN)}, None),
        ({"recorded": work(planned_at=6, phase=Phase.DONE)}, None),
    ],
)
def test_a_run_carries_on_the_rollout_that_was_taking_its_nodes_to_the_same_target(given, expected):
    assert DriverUpgrade().rollout_of([node(), node(**given)]) == expected


@pytest.mark.parametrize(
    ("recorded", "is_taken"),
    [
        (work(**HALF_WAY), True),
        (work(phase=Phase.ABANDONED, is_drained=True), True),
        (work(phase=Phase.ABANDONED), False),
        (work(phase=Phase.DONE), False),
        (None, False),
    ],
)
def test_abandon_takes_the_nodes_that_are_unfinished_or_still_drained(recorded, is_taken):
    assert (Abandon().aim([node(recorded=recorded)], [], None) == [Aim(R570, carries_on=True)]) is is_taken


def offering(host, *releases, **given):
    return node(host, installable=releases, driver_version="580", **given)


def test_a_branch_means_the_newest_release_that_every_node_can_install():
    fleet = [offering("a", "580.65.06", R580, NEWER_R580), offering("b", R580, NEWER_R580)]
    assert choose_release("580", fleet).release == NEWER_R580
    assert choose_release("580", [*fleet, offering("c", "580.65.06", R580)]).release == R580


def test_a_rerun_keeps_the_release_although_a_newer_one_has_come():
    fleet = [offering("a", NEWER_R580), offering("b", NEWER_R580, queued=Queued(5, R580, ANN))]
    assert choose_release("580", fleet).release == R580


def test_a_branch_with_no_release_in_common_names_what_each_node_has():
    with pytest.raises(RolloutError, match=f"a: {R580}; b: none"):
        choose_release("580", [offering("a", R580), offering("b")])


@pytest.mark.parametrize(
    ("ran", "in_use", "given", "doubt"),
    [
        (0, 0, {}, "ran no GPU workload"),
        (0, 0, {"allow_idle_canary": True}, None),
        (2, 0, {}, None),
        (2, 0, {"require_gpu_use": True}, "had no workload that was seen using a GPU"),
        (2, None, {"require_gpu_use": True}, "had no workload that was seen using a GPU"),
        (2, 1, {"require_gpu_use": True}, None),
        (2, 0, {"require_gpu_use": True, "allow_idle_canary": True}, None),
    ],
)
def test_what_a_canary_must_have_run_to_prove_its_target(ran, in_use, given, doubt):
    assert canary.doubt_of(Proof(R580, "gpu1", "gpu1", 0, ran, in_use), settings(**given)) == doubt


def test_a_service_that_has_not_used_its_gpu_again_does_not_prove_a_canary():
    ran = proving(Gate(status=Status.OK, node="gpu1", why="", gpu_workloads=1, gpu_workloads_idle=1))
    doubt = canary.doubt_of(Proof(R580, "gpu1", "gpu1", 0, ran, idle_workloads=1), settings())
    assert doubt == "ran only workloads that have not used their GPUs since"


def test_an_address_that_two_nodes_share_silences_neither():
    fleet = [node("gpu1", instance="gpu1.example:10835"), node("gpu2")]
    for each in fleet:
        each.names = [each.host, "gateway"]
    assert triage.own_names(fleet) == {"gpu1": ["gpu1", "gpu1.example"], "gpu2": ["gpu2"]}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"installable": (R570, "570.211.01")}, Aim("570.211.01")),
        ({"installable": ("570.86.15",)}, Aim(R570)),
        ({"survey": {"loaded": None, "library": f"/lib/libnvidia-ml.so.{R580}"}, "installed": (R580,)}, Aim(R580)),
        ({"installable": ("570.211.01",), "queued": Queued(5, "570.195.03", ANN)}, Aim("570.211.01")),
        ({"installable": ("570.211.01",), "recorded": work(after="570.195.03", **HALF_WAY)}, Aim("570.195.03", True)),
    ],
    ids=["the newest", "never down", "no module is loaded", "last month's plan", "half-way"],
)
def test_patch_means_the_newest_release_of_the_nodes_own_branch(given, expected):
    own = node(driver_version="patch", **given)
    assert DriverUpgrade().open_branch(own) == expected.target[:3]
    assert DriverUpgrade().aim([own], [own], None) == [expected]
