"""One real server holds every case, as a node of that name."""

import pytest

from cudafloor.decisions.fitness import Wanted
from cudafloor.decisions.plan.planner import Planner
from cudafloor.decisions.report import Plan, Waiver, dump_report, load_baseline
from cudafloor.facts.versions import DriverVersion
from cudafloor.fleet.gatekeeper import Gatekeeper
from cudafloor.fleet.prometheus.nodes import DOUBLED, read_fleet
from cudafloor.fleet.prometheus.scope import Scope
from cudafloor.knowledge.tables import builtin_tables
from tests.fleet.past import (
    CU12,
    CU13,
    FORCED_COMPAT,
    R570,
    R580,
    SERVERS,
    UNREADABLE,
    Past,
    as_format_1,
    node,
    without,
)
from tests.support.cards import H100, TODAY

pytestmark = pytest.mark.slow
SINCE = 300
LAST_THREE = (35, 20, 5)
CPU_ONLY = {"name": "cpu", "image": "cpu:1", "cpu_only": True}
NO_DEVICES = CU12 | {"path_to_gpu": {"not_injected": True}}
SWITCHES = {"required": True, "running": True}
GOOD = node(R580, CU12, CU13)
MISMATCH = {"installed_driver": "595.58.03", "errors": ["nvml"], "gpus_counted": False}
FAULTS = {
    "old-driver": (node(R570), "wrong_driver"),
    "point-release": (node("580.65.06"), "wrong_driver"),
    "no-driver": (node(None), "driver_missing"),
    "mismatch": (node(R580, **MISMATCH), "driver_mismatch"),
    "gpu-gone": (node(R580, gpus=[H100]), "gpu_missing"),
    "gpu-lost": (node(R580, gpus=[H100, H100, H100 | {"lost": "fell off the bus"}]), "gpu_missing"),
    "manager-dead": (node(R580, fabric_manager=SWITCHES | {"running": False}), "fabric_not_ready"),
    "workload": (node(R580, FORCED_COMPAT), "compat_older_than_driver"),
}
DOUBTS = {
    "absent": "no scrape",
    "only-before": "no scrape",
    "two-scrapes": "only 2 of 3",
    "flapping": "only 1 of 3",
    "interrupted": "only 2 of 3",
    "died": "its last scrape failed",
    "stopped": "its scrapes have stopped",
    "stale-and-bad": "its scrapes have stopped",
    "stalled": "has no current data",
    "cached": "collector nvml is from before --since",
    "cached-and-bad": "from before --since",
    "ahead-and-frozen": "from before --since",
    "ahead-and-cached": "collector nvml is from before --since",
    "doubled": DOUBLED,
    "no-workloads": "it has 2 workloads, and Prometheus gave 0",
    "no-chunks": "a part of its card is missing",
    "no-health": "no metric shows that its collectors are working",
    "blind": "workloads collector failed",
    "uncounted": "GPUs could not be counted",
    "fabric-untold": "whether the NVLink fabric is ready",
}


@pytest.fixture(scope="module", params=SERVERS)
def past(request, tmp_path_factory):
    past = Past()

    def recently(name, card, **options):
        past.scrape(name, card, *LAST_THREE, **options)

    def hour_ahead(collector, ago):
        return ago - 3600

    def from_another_replica(name, labels, value, at):
        return name, labels, value, at + 7 * (labels.get("card_workload") == "new")

    for name, (card, _) in FAULTS.items():
        recently(name, card)
    recently("good", GOOD)
    recently("old-exporter", GOOD, edit=as_format_1)
    past.failed_scrape("good", 3, job="node")
    recently("unreadable", node(R580, UNREADABLE))
    recently("ahead", GOOD, collected=hour_ahead)
    past.scrape("ahead", GOOD, 50, collected=hour_ahead)
    past.scrape("replicas", GOOD, 55, 40, 25, 10, edit=from_another_replica)
    past.scrape("readdressed", node(R570), 250, 235, pod="old")
    past.failed_scrape("readdressed", 20, 5, pod="old")
    recently("readdressed", GOOD, pod="new")

    past.scrape("only-before", GOOD, SINCE + 30, SINCE + 15, SINCE)
    past.scrape("two-scrapes", GOOD, SINCE + 15, 20, 5)
    past.scrape("flapping", GOOD, 50, 35, 5)
    past.scrape("flapping", node(R570), 20)
    past.scrape("interrupted", GOOD, 65, 50, 20, 5)
    past.failed_scrape("interrupted", 35)
    for name in ("died", "stalled"):
        past.scrape(name, GOOD, 50, 35, 20)
    past.failed_scrape("died", 5)
    past.scrape("stalled", None, 5)
    past.scrape("stopped", GOOD, 130, 115, 100)
    past.scrape("stale-and-bad", node(R570), 130, 115, 100)
    recently("cached", GOOD, collected=lambda collector, ago: SINCE + 1 if collector == "nvml" else ago)
    recently("cached-and-bad", node(R570), collected=lambda *_: SINCE + 1)
    recently("old-driver-cached", node(R570), collected=lambda name, ago: SINCE + 1 if name == "nvml" else ago)
    recently("ahead-and-frozen", GOOD, collected=lambda *_: -3600)
    recently("ahead-and-cached", GOOD, collected=lambda name, ago: (SINCE + 1 if name == "nvml" else ago) - 3600)
    recently("doubled", GOOD, replica="1")
    past.scrape("doubled", GOOD, 36, 21, 6, replica="2")
    recently("no-workloads", GOOD, edit=without("card_workload"))
    recently("no-chunks", GOOD, edit=without("card_chunk"))
    recently("no-health", GOOD, edit=without("collector"))
    recently("blind", node(R580, errors=["workloads"]))
    recently("uncounted", node(R580, gpus_counted=False))
    recently("fabric-untold", node(R580, fabric_manager={}))

    recently("before", node(R570, CU13, CPU_ONLY, FORCED_COMPAT))
    recently("before-with-switches", node(R570, fabric_manager=SWITCHES))
    recently("renamed", node(R580, CPU_ONLY | {"name": "cpu-2"}))
    recently("other-image", node(R580, CPU_ONLY | {"image": "cpu:2"}))
    recently("other-reason", node(R580, FORCED_COMPAT | {"image": "cpu:1"}))
    past.scrape("soaked", node(R580, CU13 | {"name": "earlier"}), SINCE + 10)
    past.scrape("soaked", node(R580, CU13, CPU_ONLY | {"image": "cpu:2", "running": False}), 200)
    recently("soaked", node(R580, CU12, CU12 | {"name": "web", "gpu_access": False}))
    past.scrape("crashed-in-soak", node(R580, FORCED_COMPAT | {"running": False}), 200)
    recently("crashed-in-soak", node(R580))
    past.scrape("refused-in-soak", node(R580, CU12 | {"running": False, "path_to_gpu": {"refusal": {}}}), 200)
    recently("refused-in-soak", node(R580))

    recently("no-devices", node(R580, NO_DEVICES))
    recently("before-no-devices", node(R570, NO_DEVICES))
    recently("never-worked", node(R580, CU13 | {"image": "cu14:1", "kernels": [{"cubin": ["sm_70"], "ptx": []}]}))
    past.scrape("seldom", GOOD, 890, 590, 290)
    past.scrape("slow-reboot", node(R570), 2090, 1790, 1490, 1190)
    past.scrape("slow-reboot", GOOD, 5)
    using, idle = {"gpu_in_use": True}, {"gpu_in_use": False}
    past.scrape("fell-back", node(R570, CU12 | using, CU13 | using, CU12 | idle | {"name": "shell"}), SINCE + 600)
    recently("fell-back", node(R580, CU12 | idle, CU13 | using))
    with past.served(tmp_path_factory.mktemp("gate"), request.param):
        yield past


@pytest.fixture
def gate(past):
    def gate(name, driver=R580, since=SINCE, replica=None, **wanted):
        scope, wanted = Scope.of("instance", "", [name], replica), Wanted(DriverVersion(driver), **wanted)
        return Gatekeeper(past.client(), scope, wanted, past.now - since, builtin_tables()).wait(0)

    return gate


@pytest.fixture
def baseline(past, tmp_path):
    def baseline(name="before", waivers=()):
        fleet = read_fleet(past.client(), Scope.of("instance", "", [name]), 0, 300)
        nodes = Planner(fleet, waivers, builtin_tables(), TODAY).nodes_on(DriverVersion(R580))
        plan = Plan(status=nodes[name].status, node_label="instance", look_back_seconds=0, nodes=nodes)
        (tmp_path / "plan.json").write_bytes(dump_report(plan))
        return load_baseline(str(tmp_path / "plan.json"), name)

    return baseline


@pytest.mark.parametrize("name", ["good", "old-exporter", "unreadable", "ahead", "replicas", "readdressed"])
def test_it_passes(gate, name):
    report = gate(name, gpus=2)
    assert (report.status, report.why, report.gpus) == ("ok", f"healthy on {R580} in 3 scrapes", 2)


@pytest.mark.parametrize("name", FAULTS)
def test_fresh_bad_data_is_no(gate, name):
    report = gate(name, gpus=2)
    assert report.status == "fails"
    assert FAULTS[name][1] in [problem.reason for problem in report.problems]


@pytest.mark.parametrize("name", DOUBTS)
def test_anything_else_is_not_known(gate, name):
    report = gate(name, gpus=2)
    assert (report.status, report.problems, report.prometheus_error) == ("unknown", (), None)
    assert DOUBTS[name] in report.why


def test_the_wrong_driver_is_certain_without_waiting_for_nvml(gate):
    assert gate("old-driver-cached").status == "fails"


def test_a_since_in_the_future_is_not_known(gate):
    assert "future" in gate("good", since=-60).why


def test_a_branch_takes_any_of_its_releases(gate):
    assert [gate("point-release", branch).status for branch in ("R580", "570", "595")] == ["ok", "fails", "fails"]


def test_the_number_of_scrapes_can_be_set(gate):
    assert [gate("good", scrapes=count).status for count in (1, 4)] == ["ok", "unknown"]


def test_an_ha_pair_passes_given_its_replica_label(gate):
    assert gate("doubled", replica="replica").status == "ok"


def test_scrapes_five_minutes_apart_pass(gate):
    assert gate("seldom", since=900).status == "ok"


def test_the_timeout_is_not_blamed_for_what_more_scrapes_would_not_settle(gate):
    assert gate("blind", since=40).why == "The workloads collector failed."


@pytest.mark.parametrize(("name", "since"), [("seldom", 300), ("seldom", 10), ("slow-reboot", 1000)])
def test_a_timeout_that_is_too_short_for_the_scrape_interval_is_named(gate, caplog, name, since):
    report = gate(name, since=since)
    assert report.status == "unknown"
    assert "it is scraped every 5m, so 3 scrapes can take 15m, and --timeout is 0s" in report.why
    assert "it is scraped every 5m" in caplog.text


@pytest.mark.parametrize("name", ["renamed", "other-image", "never-worked"])
def test_a_tenants_own_fault_counts_only_without_a_baseline(gate, baseline, name):
    assert gate(name).status == "fails"
    assert gate(name, baseline=baseline()).status == "ok"


def test_a_new_fault_counts_though_its_image_had_another_one(gate, baseline):
    assert gate("other-reason", baseline=baseline()).status == "fails"


def test_a_fault_in_the_path_to_the_gpu_counts_unless_the_baseline_lists_it(gate, baseline):
    assert [problem.reason for problem in gate("no-devices", baseline=baseline()).problems] == ["gpu_not_injected"]
    assert gate("no-devices", baseline=baseline("before-no-devices")).status == "ok"


def test_it_reports_the_use_of_gpus_and_the_images_that_stopped_using_one(gate):
    report = gate("fell-back")
    assert (report.status, report.gpu_workloads, report.gpu_workloads_in_use) == ("ok", 2, 1)
    assert report.idle_images == ("cu12:1",)


def test_use_that_the_exporter_cannot_see_is_not_counted_as_none(gate):
    assert gate("good").gpu_workloads_in_use is None


def test_what_the_plan_said_would_break_is_excused_only_if_waived(gate, baseline):
    waived = baseline(waivers=[Waiver("compat:1", "compat_older_than_driver")])
    assert [gate("workload", baseline=each).status for each in (baseline(), waived)] == ["fails", "ok"]


def test_a_rollback_passes_against_the_same_baseline(gate, baseline):
    assert [gate("before", R570, baseline=each).status for each in (baseline(), None)] == ["ok", "fails"]


def test_the_baseline_gives_the_gpus_and_switches_to_expect(gate, baseline):
    assert [gate("gpu-gone", baseline=baseline(), gpus=gpus).status for gpus in (None, 1)] == ["fails", "ok"]
    assert (
        gate("good", baseline=baseline("before-with-switches")).why == "This node had NVSwitches, and now shows none."
    )


def test_the_baseline_excuses_no_fault_of_the_host(gate, baseline):
    assert gate("manager-dead", baseline=baseline("manager-dead")).status == "fails"


def test_it_counts_the_gpu_workloads_that_ran_since(gate, baseline):
    reports = [gate("soaked", since=since, baseline=baseline()) for since in (100, SINCE, SINCE + 20)]
    assert [(report.status, report.gpu_workloads) for report in reports] == [("ok", 1), ("ok", 2), ("ok", 3)]


def test_a_regression_that_came_and_went_in_the_soak_is_no(gate, baseline):
    report = gate("crashed-in-soak", baseline=baseline())
    assert [(problem.image, problem.reason) for problem in report.problems] == [
        ("compat:1", "compat_older_than_driver")
    ]


def test_a_refusal_that_came_and_went_in_the_soak_is_no(gate, baseline):
    assert [problem.reason for problem in gate("refused-in-soak", baseline=baseline()).problems] == ["start_refused"]
