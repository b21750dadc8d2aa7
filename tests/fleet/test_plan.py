"""One real server holds every case, each under its own `case` label."""

import pytest
from hypothesis import HealthCheck, given, settings
from msgspec.structs import replace

from cudafloor import judge, with_driver
from cudafloor.card.document import facts_of
from cudafloor.decisions.plan.planner import Planner, fleet_status, marked_if_used
from cudafloor.decisions.plan.recommend import ranked
from cudafloor.decisions.plan.totals import Standing, standing_of
from cudafloor.decisions.report import Waiver
from cudafloor.facts.versions import DriverVersion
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
from tests.support import strategies
from tests.support.cards import H100, TODAY, V100, card, gaps

pytestmark = pytest.mark.slow
HOUR = 3600
POD = CU13 | {"name": "ml/trainer-0/main", "runtime": "kubernetes"}
JOB = {"name": "4711", "runtime": "slurm", "cuda": "13.0", "location": "/home/ann/env"}
NEW_PTX = CU13 | {"kernels": [{"cubin": [], "ptx": ["compute_90"], "ptx_isa": "9.2"}]}
AROUND_A_STEP = (-15, -0.001, 0, 0.001, 45)
ODD_NAME = 'a.b|"c"\\(é'


def arbitrary_cards():
    cards = []

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(strategies.cards)
    def collect(written):
        # A real node's card has no workload with neither CUDA nor a GPU.
        cards.append(replace(written, workloads=tuple(w for w in written.workloads or () if w.is_of_interest)))

    collect()
    return cards


@pytest.fixture(scope="module", params=SERVERS)
def past(request, tmp_path_factory):
    past = Past(on_the_hour=True)
    past.cards = {f"any-{number}": written for number, written in enumerate(arbitrary_cards())}
    for name, written in past.cards.items():
        past.scrape(name, written, 5, case="any")

    def now(case, **cards):
        for name, written in cards.items():
            past.scrape(name, written, 5, case=case)

    now("upgrade", a=node(R570, CU12, CU13, CU13 | {"name": "twin"}), b=node(R570, FORCED_COMPAT))
    now("volta", a=node(R580, CU12, gpus=[V100]), b=node(R580, CU12))
    now("unreadable", a=node(R580, UNREADABLE), b=node(R580, UNREADABLE | {"gpu_access": False}))
    now("either-way", a=node(R570, {"name": "cpu", "cpu_only": True}))
    now("new-ptx", a=node(R570, NEW_PTX))
    now("newer", a=node("595.58.03", CU12))
    now("short-term", a=node(R570, NEW_PTX | {"require": {"expressions": ["driver<600"], "enforced": True}}))
    mismatch = {"installed_driver": R580, "nvml_error": "LibRmVersionMismatch", "errors": ["nvml"]}
    now(
        "broken",
        mismatch=node(R570, **mismatch),
        fabric=node(R570, fabric_manager={"required": True, "running": False}),
    )

    past.scrape("a", node(R580, JOB), 9 * HOUR + 20, case="drained")
    past.scrape("a", node(R580, CU13), 25 * HOUR, case="drained")
    now("drained", a=node(R580))
    for late in AROUND_A_STEP:
        past.scrape(f"once{late}", node(R580, CU13), HOUR - late, case="steps")
        past.scrape(f"fixed{late}", node(R580, CU13), HOUR - late, case="steps")
        past.scrape(f"fixed{late}", node(R580, CU12 | {"name": CU13["name"]}), HOUR - late - 15, case="steps")
        now("steps", **{f"once{late}": node(R580), f"fixed{late}": node(R580)})

    past.scrape("fixed", node(R580, CU13 | {"name": "w"}), HOUR, case="latest")
    now("latest", fixed=node(R580, CU12 | {"name": "w"}), down=node(R580), up=node(R580))
    for name, bundles in {"down": (CU12, CU13, CU12), "up": (CU13, CU12, CU13)}.items():
        for ago, bundle in zip((HOUR + 2, HOUR + 1, HOUR), bundles, strict=True):
            past.scrape(name, node(R580, bundle | {"name": ODD_NAME}, CU12), ago, case="latest")

    now("pods", a=node(R580, POD), twin=node(R580), other=node(R580, gpus=[H100 | {"name": "H200"}]))
    now("pinned", a=node(R580, CU13), twin=node(R580))
    now("mixed", a=node(R580, POD | {"gpus": [0]}, gpus=[H100, V100]), h=node(R580), v=node(R580, gpus=[V100]))
    past.scrape("dead", node(R580, JOB), HOUR, case="orphans")
    now("orphans", twin=node(R580))
    past.scrape("a", node(R580, POD), HOUR, case="moved")
    now("moved", a=node(R580), b=node(R580, CU12 | {"name": POD["name"], "runtime": "kubernetes"}))

    healthy = node(R570, CU12)
    bad = {"case": "bad"}
    past.scrape("good", healthy, 5, **bad)
    past.scrape("down", healthy, HOUR, **bad)
    past.scrape("late", healthy, 200, **bad)
    past.scrape("frozen", healthy, 5, collected=lambda *_: HOUR, **bad)
    past.scrape("stalled", None, 5, **bad)
    past.scrape("doubled", healthy, 5, replica="1", **bad)
    past.scrape("doubled", healthy, 6, replica="2", **bad)
    past.scrape("no-chunks", node(R570, CU12 | {"cuda": "12.1"}), 5, edit=without("card_chunk"), **bad)
    past.scrape("no-health", healthy, 5, edit=without("collector"), **bad)
    past.scrape("blind", node(R570, errors=["workloads"]), 5, **bad)
    past.scrape("partial", healthy, 5, edit=without("card_workload"), case="partial")

    past.scrape("10.0.0.1:10835", node(R580, CU13), HOUR, node="n", case="readdressed")
    past.scrape("10.0.0.2:10835", node(R580), 5, node="n", case="readdressed")
    now("driverless", a=node(None), b=node(R570))
    for number in range(0, 600, 100):
        ended = (CU13 | {"name": f"a.b.c.d.e.f.g.h.i.j.k.l.m-{number + each}"} for each in range(100))
        past.scrape("a", node(R580, *ended), HOUR + number, case="many")
    now("many", a=node(R580))
    past.scrape("old", node(R570, CU12), 5, edit=as_format_1, case="formats")
    now("formats", new=node(R570, CU12))
    now("tables", a=node(R580, CU12))
    past.scrape("a", node(R580, CU13), 20, 5, replica="1", case="pair")
    past.scrape("a", node(R580, CU13), 27, 12, replica="2", case="pair")
    past.failed_scrape("b", 20, 5, replica="1", case="pair")
    past.scrape("b", node(R580), 27, 12, replica="2", case="pair")
    past.watched_since(24 * HOUR + 60)

    past.scrape("new", node(R580, CU12), 35, 20, 5, case="short")
    past.scrape("no-cards", None, 25 * HOUR, 12 * HOUR, HOUR, case="short")
    past.scrape("no-cards", node(R580), 35, 20, 5, case="short")
    past.scrape("upgraded", node(R570, CU12), HOUR, case="short")
    now("short", upgraded=node(R580, CU12))

    now("limits", good=healthy)
    past.failed_scrape("never-scraped", 20, 5, job="gpu/CudaFloor", case="limits")
    past.scrape("too-busy", healthy, HOUR, job="gpu", case="limits")
    past.failed_scrape("too-busy", 20, 5, job="gpu", case="limits")
    past.failed_scrape("printer", 20, 5, job="snmp", case="limits")
    past.failed_scrape("good", 20, 5, job="node", case="limits")
    with past.served(tmp_path_factory.mktemp("plan"), request.param):
        yield past


@pytest.fixture
def planner(past):
    def planner(case, *names, waivers=(), label="instance", look_back=24 * HOUR, replica=None, is_rollback=False):
        fleet = read_fleet(past.client(), Scope.of(label, f'case="{case}"', names, replica), look_back, max_age=120)
        return Planner(fleet, waivers, builtin_tables(), TODAY, is_rollback)

    return planner


@pytest.fixture
def plan(planner):
    return lambda case, driver, *names, **options: planner(case, *names, **options).nodes_on(DriverVersion(driver))


def keys(entries):
    return [entry.key for entry in entries]


def statuses(nodes):
    return {name: node.status for name, node in nodes.items()}


def test_it_agrees_with_check_on_any_card_and_driver(past, planner):
    planner = planner("any")

    def fatal(part):
        return {finding.reason for finding in part.findings if finding.severity == "fatal"}

    @settings(max_examples=15)
    @given(strategies.drivers)
    def agrees(driver):
        nodes = planner.nodes_on(DriverVersion(driver))
        for name, written in past.cards.items():
            now, after = judge(written, today=TODAY), judge(with_driver(written, driver), today=TODAY)
            breaks = {(None, reason) for reason in fatal(after.host) - fatal(now.host)}
            mended = {(None, reason) for reason in fatal(now.host) - fatal(after.host)}
            for old, new in zip(now.workloads, after.workloads, strict=True):
                image = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in old.image or old.name)
                breaks |= {(image, reason) for reason in fatal(new) if old.status != "fails"}
                mended |= {(image, reason) for reason in fatal(old) if new.status in ("ok", "at_risk")}
            planned = nodes[name]
            assert (planned.status_now, planned.status_after) == (now.status, after.status), name
            assert (set(keys(planned.breaks)), set(keys(planned.mended))) == (breaks, mended), name
            assert (planned.status == "fails") == bool(breaks)

    agrees()


def test_the_number_of_queries_does_not_grow_with_the_nodes(past):
    one, all_of_them = past.client(), past.client()
    read_fleet(one, Scope.of("instance", 'case="any"', ["any-0"]), HOUR, 120)
    assert len(read_fleet(all_of_them, Scope.of("instance", 'case="any"'), HOUR, 120).nodes) == len(past.cards)
    assert len(one.queries) == len(all_of_them.queries)


def test_an_upgrade_mends_one_node_and_breaks_another(past, plan):
    a, b = (nodes := plan("upgrade", R580)).values()
    assert (a.status, a.change, str(a.driver), a.gpus, a.blocked) == ("ok", "upgrade", R570, 2, False)
    assert [(*e.key, e.count, e.last_seen) for e in a.mended] == [("cu13:1", "driver_below_floor", 2, past.now - 5)]
    assert (b.status, b.why, b.blocked) == ("fails", "compat:1: compat_older_than_driver", True)
    assert fleet_status(nodes) == "fails"


def test_a_driver_that_drops_a_gpu_breaks_the_host(plan):
    nodes = plan("volta", "595")
    assert (keys(nodes["a"].breaks), nodes["b"].status) == ([(None, "gpu_unsupported_by_driver")], "ok")


def test_what_fails_already_does_not_block(plan):
    (a,) = plan("either-way", R580).values()
    assert (a.status, keys(a.still_failing), a.status_after) == ("ok", [("cpu", "cpu_only_build")], "fails")


def test_a_broken_node_is_marked_and_does_not_block(plan):
    fabric, mismatch = plan("broken", R580).values()
    assert [(n.status, n.known, n.broken) for n in (fabric, mismatch)] == [("ok", True, True)] * 2
    assert (keys(mismatch.mended), keys(fabric.still_failing)) == (
        [(None, "driver_mismatch")],
        [(None, "fabric_not_ready")],
    )


@pytest.mark.parametrize(("driver", "blocked"), [(R570, True), ("580.65.06", True), ("580", False), ("595", False)])
def test_an_unreadable_bundle_blocks_only_a_downgrade(plan, driver, blocked):
    a, without_gpu = plan("unreadable", driver).values()
    assert (a.status, a.known, a.blocked) == ("unknown" if blocked else "ok", True, blocked)
    assert (keys(a.not_known), without_gpu.status) == ([("odd:1", "unreadable")], "ok")


@pytest.mark.parametrize(
    ("case", "driver", "image", "reason"),
    [("upgrade", R580, "compat:1", "compat_older_than_driver"), ("unreadable", R570, "odd:1", "unreadable")],
)
def test_a_waiver_needs_both_the_image_and_the_reason(plan, case, driver, image, reason):
    misses = [Waiver(image, "ptx_too_new"), Waiver("other:1", reason)]
    assert fleet_status(plan(case, driver, waivers=misses)) != "ok"
    waivers = [*misses, Waiver(image, reason)]
    nodes = plan(case, driver, waivers=waivers)
    assert fleet_status(nodes) == "ok"
    assert [key for each in nodes.values() for key in keys(each.waived)] == [(image, reason)]
    assert [waiver.used for waiver in marked_if_used(waivers, nodes)] == [False, False, True]


def test_a_drained_node_is_judged_by_last_nights_job_though_it_was_scraped_once(past, plan):
    (entry,) = plan("drained", R570)["a"].breaks
    assert (entry.image, entry.workload) == ("/home/ann/env", "4711")
    assert entry.last_seen == past.now - 9 * HOUR


@pytest.mark.parametrize("late", AROUND_A_STEP)
def test_a_scrape_on_the_edge_of_a_step_is_found_and_keeps_its_order(past, plan, late):
    nodes = plan("steps", R570)
    (entry,) = nodes[f"once{late}"].breaks
    assert 0 <= entry.last_seen - (past.now - HOUR + late) <= 60
    assert nodes[f"fixed{late}"].status == "ok"


@pytest.mark.parametrize(("hours", "count"), [(0, 0), (8, 0), (26, 2)])
def test_the_look_back_decides_what_counts(plan, hours, count):
    assert len(plan("drained", R570, look_back=hours * HOUR)["a"].breaks) == count


def test_more_ended_workloads_than_one_query_can_name_all_count(plan):
    assert [entry.count for entry in plan("many", R570)["a"].breaks] == [600]


def test_a_workload_is_judged_by_its_latest_bundle_however_close_they_were(plan):
    assert statuses(plan("latest", R570)) == {"down": "ok", "fixed": "ok", "up": "fails"}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("pods", {"a": "fails", "twin": "fails", "other": "ok"}),
        ("pinned", {"a": "fails", "twin": "ok"}),
        ("mixed", {"a": "fails", "h": "fails", "v": "ok"}),
        ("orphans", {"dead": "unknown", "twin": "fails"}),
        ("moved", {"a": "ok", "b": "ok"}),
    ],
)
def test_pods_and_jobs_count_on_every_node_with_their_gpus(plan, case, expected):
    assert statuses(plan(case, R570)) == expected


def test_a_visitor_says_where_it_ran_and_only_selected_nodes_count(plan):
    assert [(entry.node, entry.count) for entry in plan("pods", R570)["twin"].breaks] == [("a", 1)]
    assert statuses(plan("pods", R570, "twin", "other")) == {"twin": "ok", "other": "ok"}


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("absent", "Prometheus has no cudafloor data for it"),
        ("down", "it is not being scraped"),
        ("late", "its last scrape was 200 s ago"),
        ("frozen", "its data is 3600 s old"),
        ("stalled", "its exporter has stalled"),
        ("doubled", DOUBLED),
        ("no-chunks", "a part of its card is missing"),
        ("no-health", "no metric says when"),
        ("blind", "The workloads collector failed"),
    ],
)
def test_a_doubtful_node_is_not_known_and_leaves_the_others_alone(plan, name, why):
    nodes = plan("bad", R580, name, "good")
    assert (nodes[name].status, nodes[name].known, nodes["good"].status) == ("unknown", False, "ok")
    assert why in nodes[name].why
    assert name == "absent" or plan("bad", R580)[name] == nodes[name]


def test_a_target_whose_scrapes_fail_is_listed_if_its_job_or_its_past_makes_it_ours(plan):
    nodes = plan("limits", R580)
    assert statuses(nodes) == {"good": "ok", "never-scraped": "unknown", "too-busy": "unknown"}
    assert "sample_limit" in nodes["never-scraped"].why
    assert "sample_limit" in nodes["too-busy"].why


@pytest.mark.parametrize("name", ["new", "no-cards"])
def test_a_downgrade_on_a_short_history_is_not_known(plan, name):
    new = plan("short", R570)[name]
    assert (new.status, new.known, new.blocked) == ("unknown", True, True)
    assert 30 <= new.history_seconds <= 35
    assert "of the 24h look-back; wait, or shorten --look-back" in new.why


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("new", "595", {}),
        ("new", R570, {"look_back": 30}),
        ("new", R570, {"is_rollback": True}),
        ("upgraded", R570, {}),
    ],
    ids=["an upgrade", "a shorter look-back", "a rollback", "a driver that it has run"],
)
def test_a_short_history_is_enough_for(plan, name, driver, options):
    assert plan("short", driver, **options)[name].status == "ok"


def test_a_whole_history_is_as_long_as_the_look_back(plan):
    assert plan("tables", R570)["a"].history_seconds == 24 * HOUR


@pytest.mark.parametrize("driver", ["850.95.05", "585"])
def test_a_branch_that_is_not_in_the_tables_is_not_known(plan, driver):
    (a,) = plan("tables", driver).values()
    assert (a.status, a.blocked) == ("unknown", True)
    assert "add it to `branches`" in a.why


def test_a_node_with_no_driver_is_counted_apart_and_does_not_block(planner, plan):
    nodes = plan("driverless", R580)
    assert [standing_of(each) for each in nodes.values()] == [Standing.BROKEN, Standing.CAN_GO]
    assert fleet_status(nodes) == "ok"
    (best, _), *_ = ranked(planner("driverless"), builtin_tables().supported_branches(TODAY))
    assert (best.suits, best.broken) == (1, 1)


def test_an_ha_pair_needs_its_replica_label_and_one_replica_that_scrapes_the_node(plan):
    assert plan("pair", R570)["a"].why == DOUBLED
    nodes = plan("pair", R570, replica="replica")
    assert statuses(nodes) == {"a": "fails", "b": "ok"}
    assert [entry.count for entry in nodes["a"].breaks] == [1]


def test_a_downgrade_is_worded_for_the_target_and_its_fix_is_to_stay(plan):
    (entry,) = plan("pinned", R570)["a"].breaks
    assert entry.message.endswith(f"this host would run {R570}.")
    assert entry.fix.startswith(f"Stay on {R580}, or ")


def test_a_card_that_lacks_a_workload_is_not_known(plan):
    assert plan("partial", R580)["partial"].why == "it has 1 workloads, and Prometheus gave 0"


def test_a_node_label_joins_a_nodes_old_and_new_address(plan):
    assert statuses(plan("readdressed", R570, label="node")) == {"n": "fails"}
    assert "no label nodename" in plan("upgrade", R580, label="nodename")[""].why


def test_a_card_can_be_had_back_whole(planner):
    fleet = planner("bad", "good", "doubled").fleet
    assert fleet.card("good") == facts_of(card(node(R570)["host"], CU12))
    assert fleet.card("doubled") is None


@pytest.mark.parametrize(
    ("case", "branch", "suits"),
    [("pinned", 580, 2), ("volta", 580, 2), ("new-ptx", 620, 1), ("newer", 620, 1), ("short-term", 595, 1)],
)
def test_the_recommended_branch(planner, case, branch, suits):
    (best, _), *others = ranked(planner(case), builtin_tables().supported_branches(TODAY))
    assert (best.branch, best.suits, len(others)) == (branch, suits, 2)


def test_an_exporter_that_is_too_old_to_show_everything_is_judged_and_has_a_gap(plan):
    nodes = plan("formats", R580)
    assert statuses(nodes) == {"new": "ok", "old": "ok"}
    assert "exporter_too_old" in gaps(nodes["old"])
    assert "exporter_too_old" not in gaps(nodes["new"])
