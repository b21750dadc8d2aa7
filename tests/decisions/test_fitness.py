"""Whether one scrape shows a node healthy, against a baseline."""

import json

import pytest

from cudafloor.decisions.fitness import Examiner, Fitness, Wanted, decided
from cudafloor.decisions.report import Gate, Plan, Waiver, dump_report, load_baseline
from cudafloor.facts.versions import DriverVersion
from cudafloor.inputs.errors import InputError
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.metrics.stored_card import Contents
from cudafloor.verdict.status import Status
from tests.decisions.in_memory import (
    CU12,
    CU13,
    FORCED_COMPAT,
    NO_DEVICES,
    NOW,
    R570,
    R580,
    UNREADABLE,
    node,
    scrape_of,
)
from tests.decisions.test_planner import plan
from tests.support.cards import H100, TODAY, V100

CPU_ONLY = {"name": "cpu", "image": "cpu:1", "cpu_only": True}
SWITCHES = {"required": True, "running": True}
LOST = H100 | {"lost": "fell off the bus", "pci_bus_id": "00000000:3B:00.0"}
BEFORE = node(R570, CU13, CPU_ONLY, FORCED_COMPAT)


def examiner(contents, before=None, driver=R580, waivers=(), pool=None, **options):
    wanted = Wanted(DriverVersion(driver), **options)
    if before or pool:
        wanted = wanted.compared_with(plan(R580, waivers=waivers, **(pool or {"a": before})), "a")
    return Examiner(wanted, contents, builtin_tables(), TODAY)


def fitness(now, before=None, since=NOW - 1, **options):
    contents = Contents()
    return examiner(contents, before, **options).fitness(scrape_of(now, contents), since)


def reasons(*arguments, **options):
    return [problem.reason for problem in fitness(*arguments, **options).problems]


@pytest.mark.parametrize(
    ("now", "reason", "is_final"),
    [
        (node(R570), "wrong_driver", False),
        (node(R570, gpus=[H100, H100, LOST]), "gpu_missing", False),
        (node("580.65.06"), "wrong_driver", False),
        (node(None), "driver_missing", False),
        (node(R580, installed_driver="595.58.03", errors=["nvml"], gpus_counted=False), "driver_mismatch", False),
        (node(R580, gpus=[H100]), "gpu_missing", False),
        (node(R580, gpus=[H100], gpus_on_bus=1), "gpu_missing", True),
        (node(R580, gpus=[H100, H100, LOST]), "gpu_missing", True),
        (node(R580, gpus=[V100, V100], module_flavor="open"), "wrong_module_flavor", True),
        (node(R580, fabric_manager=SWITCHES | {"running": False}), "fabric_not_ready", False),
        (node(R580, FORCED_COMPAT), "compat_older_than_driver", False),
    ],
)
def test_a_fault_and_whether_waiting_could_end_it(now, reason, is_final):
    found = fitness(now, gpus=2)
    assert (reason in [problem.reason for problem in found.problems], found.is_final) == (True, is_final)


def test_a_lost_gpu_is_named():
    assert (
        "H100 at 00000000:3B:00.0 fell off the bus"
        in fitness(node(R580, gpus=[H100, LOST]), gpus=2).problems[0].message
    )


@pytest.mark.parametrize(
    ("now", "since", "doubt"),
    [
        (node(R580, errors=["workloads"]), 0, "workloads collector failed"),
        (node(R580, gpus_counted=False), 0, "GPUs could not be counted"),
        (node(R580, fabric_manager={}), 0, "whether the NVLink fabric is ready"),
        (node(R580, gpus=[H100, LOST]), NOW, "from before the gate began"),
    ],
)
def test_a_doubt_is_no_problem(now, since, doubt):
    found = fitness(now, since=since)
    assert (found.problems, doubt in found.doubt) == ((), True)


def test_a_branch_takes_any_of_its_releases():
    now = node("580.65.06", UNREADABLE)
    assert [fitness(now, driver=branch).is_healthy for branch in ("R580", "570", "595")] == [True, False, False]


@pytest.mark.parametrize(
    "workload",
    [
        CPU_ONLY | {"name": "cpu-2"},
        CPU_ONLY | {"image": "cpu:2"},
        CU13 | {"image": "cu14:1", "kernels": [{"cubin": ["sm_70"], "ptx": []}]},
    ],
)
def test_a_tenants_own_fault_counts_only_without_a_baseline(workload):
    assert [fitness(node(R580, workload), before).is_healthy for before in (None, BEFORE)] == [False, True]


def test_a_new_fault_counts_though_its_image_had_another_one():
    assert reasons(node(R580, FORCED_COMPAT | {"image": "cpu:1"}), BEFORE) == ["compat_older_than_driver"]


def test_a_fault_of_the_path_is_excused_only_in_the_workload_that_had_it():
    before = node(R570, NO_DEVICES, CU12 | {"name": "well"})
    assert reasons(node(R580, NO_DEVICES, CU12 | {"name": "well"}), before) == []
    (problem,) = fitness(node(R580, NO_DEVICES, NO_DEVICES | {"name": "well"}), before).problems
    assert (problem.reason, problem.workload) == ("gpu_not_injected", "well")


@pytest.mark.parametrize(
    ("pods", "count"),
    [(["web-5d8f7c9b6-zz2xq"], 0), (["web-5d8f7c9b6-zz2xq", "web-5d8f7c9b6-k4k4k"], 1), (["api-0"], 1)],
)
def test_one_pod_inherits_the_excuse_of_the_pod_that_it_replaces(pods, count):
    def broken(driver, *names):
        return node(driver, *(NO_DEVICES | {"name": f"ml/{name}/main", "runtime": "kubernetes"} for name in names))

    assert len(reasons(broken(R580, *pods), broken(R570, "web-5d8f7c9b6-b7n2x"))) == count


def test_a_plan_of_0_2_0_excuses_the_workload_that_it_names(tmp_path):
    saved = json.loads(
        dump_report(
            Plan(
                status=Status.OK, time=5, node_label="", look_back_seconds=0, nodes=plan(R580, a=node(R570, NO_DEVICES))
            )
        )
    )
    for key in ("excused", "time", "gpu_models", "history_gap_seconds"):
        del saved["nodes"]["a"][key]
    (tmp_path / "plan.json").write_text(json.dumps(saved))
    baseline = load_baseline(str(tmp_path / "plan.json"))["a"]
    assert baseline.time == 5
    assert [reasons(node(R580, NO_DEVICES | {"name": name}), baseline=baseline) for name in ("old", "new")] == [
        [],
        ["gpu_not_injected"],
    ]


def test_what_the_plan_said_would_break_is_excused_only_if_waived():
    waivers = [Waiver("compat:1", "compat_older_than_driver")]
    assert [fitness(node(R580, FORCED_COMPAT), BEFORE, waivers=each).is_healthy for each in ((), waivers)] == [
        False,
        True,
    ]


def test_a_rollback_passes_against_the_same_baseline():
    assert [fitness(BEFORE, before, driver=R570).is_healthy for before in (BEFORE, None)] == [True, False]


def test_the_baseline_gives_the_gpus_and_switches_to_expect_and_excuses_no_fault_of_the_host():
    assert [reasons(node(R580, gpus=[H100]), BEFORE, gpus=gpus) for gpus in (None, 1)] == [["gpu_missing"], []]
    assert reasons(node(R580), node(R570, fabric_manager=SWITCHES)) == ["fabric_not_ready"]
    dead = node(R580, fabric_manager=SWITCHES | {"running": False})
    assert reasons(dead, dead) == ["fabric_not_ready"]


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (node(R580, CPU_ONLY), []),
        (node(R580, gpus=[H100] * 4), []),
        (node(R580, gpus=[H100] * 3), ["gpu_missing"]),
        (node(R580, FORCED_COMPAT), ["compat_older_than_driver"]),
    ],
)
def test_a_node_that_is_not_in_the_baseline_is_compared_with_its_pool(now, expected):
    pool = {"b": BEFORE, "c": node(R570, gpus=[H100] * 4), "d": node(R570, gpus=[V100] * 3)}
    assert reasons(now, pool=pool) == expected


def test_a_pool_hands_on_neither_a_lost_gpu_nor_one_nodes_excuse():
    pool = {"b": node(R570, NO_DEVICES), "c": node(R570, CU12), "d": node(R570, gpus=[H100, LOST])}
    assert reasons(node(R580, NO_DEVICES, gpus=[H100]), pool=pool) == ["gpu_missing", "gpu_not_injected"]


@pytest.mark.parametrize(("replica", "expected"), [(NO_DEVICES, []), (CU12, ["gpu_not_injected"])])
def test_a_fault_that_all_the_pods_of_a_service_have_is_excused_on_any_node(replica, expected):
    def pod(workload, suffix):
        return workload | {"name": f"ml/web-{suffix}/main", "runtime": "kubernetes"}

    pool = {"a": node(R570), "b": node(R570, pod(NO_DEVICES, "b7n2x"), pod(replica, "k4k4k"))}
    assert reasons(node(R580, pod(NO_DEVICES, "zz2xq")), pool=pool) == expected


def test_a_node_with_no_pool_is_not_known_and_an_empty_baseline_is_refused():
    assert "neither this node nor another" in fitness(node(R580, gpus=[V100]), pool={"b": BEFORE}).doubt
    with pytest.raises(InputError, match="no nodes"):
        Wanted(DriverVersion(R580)).compared_with({}, "a")


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (FORCED_COMPAT, ["compat_older_than_driver"]),
        (CU12 | {"path_to_gpu": {"refusal": {}}}, ["start_refused"]),
        (CPU_ONLY, []),
    ],
)
def test_a_regression_that_came_and_went_counts(workload, expected):
    contents = Contents()
    scrape = scrape_of(node(R580, workload | {"running": False}), contents)
    problems = examiner(contents, BEFORE).regressions(contents.host(scrape.host).host, scrape.running, ())
    assert [problem.reason for problem in problems] == expected


@pytest.mark.parametrize(("doubts", "status", "good"), [([None] * 3, "ok", 3), ([None, "why", None], "unknown", 1)])
def test_it_takes_good_scrapes_in_a_row(doubts, status, good):
    report = decided(Gate(status=Status.UNKNOWN, node="a", why=""), [Fitness(doubt=each) for each in doubts], 3)
    assert (report.status, report.good_scrapes) == (status, good)
