"""What worked before a change, and does not now."""

import pytest

from cudafloor.decisions.comparison import Comparison
from cudafloor.decisions.evidence import Record
from cudafloor.decisions.report import Waiver
from cudafloor.metrics.stored_card import Contents, service_name
from tests.decisions.in_memory import CU12, FORCED_COMPAT, R570, R580, node, scrape_of
from tests.decisions.test_fitness import examiner

CONTENTS = Contents()
STEADY = {"is_running": True, "scrapes": 1000}
ALWAYS = STEADY | {"has_context": True, "scrapes_watched": 1000, "scrapes_with_context": 1000}
IDLE = STEADY | {"has_context": False, "scrapes_watched": 1000}
STARTING = {"is_running": True, "scrapes": 1}
DONE, FAILED = {"scrapes": 4}, {"scrapes": 2, "failures": 1, "most_failures": 1, "mean_failures": 0.9}
LOOPING = {"scrapes": 2, "failures": 3, "most_failures": 3, "mean_failures": 2}
POD = {"runtime": "kubernetes"}


def record(numbers, name="app", on="a", **workload):
    (stored,) = scrape_of(node(R580, CU12 | {"name": name} | workload), CONTENTS).running
    return Record(on, stored, **numbers)


def reasons(before, since):
    return sorted({finding.name for _, finding in Comparison("a", before, CONTENTS, 60).regressions(since)})


@pytest.mark.parametrize(
    ("before", "since"),
    [
        ([record(STEADY)], [record(LOOPING)]),
        ([record(STEADY | {"most_failures": 5, "mean_failures": 0.01})], [record(LOOPING)]),
        ([record(STEADY), record(LOOPING, "twin")], [record(LOOPING), record(STEADY, "new")]),
        (
            [record(STEADY, "ml/web-5d8f7c9b6-b7n2x/main", "b", **POD)],
            [record(LOOPING, "ml/web-5d8f7c9b6-zz2xq/main", **POD)],
        ),
        ([record(DONE, "run1")], [record(FAILED, "run2"), record(FAILED, "run3"), record(STARTING, "run4")]),
        ([record(DONE, "run1"), record(FAILED, "run0")], [record(FAILED | {"failed_runs": 9}, "run2")]),
    ],
    ids=[
        "a service",
        "one that recovered long ago",
        "beside a broken twin",
        "a pod from another node",
        "all runs",
        "counted runs",
    ],
)
def test_what_worked_and_keeps_failing_is_a_regression(before, since):
    assert reasons(before, since) == ["keeps_failing"]


@pytest.mark.parametrize(
    ("before", "since"),
    [
        ([record(LOOPING), record(STEADY, "twin")], [record(LOOPING), record(STEADY, "twin")]),
        ([record(LOOPING), record(STEADY, on="b")], [record(LOOPING)]),
        ([record(STEADY)], [record(LOOPING, image="cu12:2")]),
        (
            [record(STEADY, framework="torch", framework_version="2.8")],
            [record(LOOPING, framework="torch", framework_version="2.9")],
        ),
        ([record(DONE, "run1")], [record(FAILED, "run2")]),
        ([record(DONE, "run1")], [record(FAILED, "run2"), record(FAILED, "run3"), record(DONE, "run4")]),
        ([record(FAILED, "run0"), record(STARTING, "run1")], [record(FAILED, "run2"), record(FAILED, "run3")]),
        ([record(STEADY)], [record(STEADY | {"most_failures": 3})]),
        ([record(STEADY, gpu_access=False)], [record(LOOPING, gpu_access=False)]),
    ],
    ids=[
        "failed before",
        "failed before on this node",
        "a new image",
        "a moved tag",
        "one job",
        "some runs",
        "runs that never worked",
        "recovered",
        "no GPU",
    ],
)
def test_a_tenants_own_failure_is_not(before, since):
    assert reasons(before, since) == []


@pytest.mark.parametrize(
    ("before", "now", "is_regression"),
    [
        (ALWAYS, IDLE, True),
        (ALWAYS | {"scrapes_watched": 12, "scrapes_with_context": 9}, IDLE, True),
        (ALWAYS | {"scrapes_with_context": 990, "contexts_lost": 1}, IDLE, True),
        (ALWAYS | {"scrapes_with_context": 800}, IDLE, False),
        (ALWAYS | {"scrapes_watched": 12, "scrapes_with_context": 9, "contexts_lost": 2}, IDLE, False),
        (IDLE, IDLE, False),
        (ALWAYS, STEADY, False),
        (ALWAYS, IDLE | {"is_running": False}, False),
    ],
    ids=["always", "after its start", "but for a restart", "a notebook", "now and then", "never", "not seen", "ended"],
)
def test_a_service_that_always_held_a_context_must_hold_one(before, now, is_regression):
    assert reasons([record(before)], [record(now)]) == ["gpu_no_longer_used"] * is_regression


@pytest.mark.parametrize(
    ("since", "expected"),
    [
        ([record(FAILED, f"ml/typo-{suffix}/main", **POD) for suffix in ("b7n2x", "zz2xq")], []),
        ([record(FAILED, f"ml/night-{time}-b7n2x/main", **POD) for time in (29000000, 29000060)], ["keeps_failing"]),
        ([record(FAILED, f"ads/job{number}/main", owner="ads", **POD) for number in (1, 2)], []),
        ([record(FAILED | {"last_failure": 99}, f"ml/job{number}/main", **POD) for number in (1, 2)], []),
        (
            [
                record(LOOPING | {"is_listed": False}, "ml/web-b7n2x/main", **POD),
                record(STEADY, "ml/web-zz2xq/main", **POD),
            ],
            [],
        ),
    ],
    ids=["retries of one job", "two runs of a CronJob", "another owner", "in the drain", "replaced by one that works"],
)
def test_which_failed_pods_count(since, expected):
    comparison = Comparison("a", [record(STEADY, "ml/web-k4k4k/main", **POD)], CONTENTS, 60)
    assert [finding.name for _, finding in comparison.regressions(since, changed_at=100)] == expected


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("ml/web-5d8f7c9b6-b7n2x/main", "ml/web-7c4d9f8b5-zz2xq/main", True),
        (f"ml/{'a' * 58}b7n2x/main", f"ml/{'a' * 58}zz2xq/main", True),
        (f"web.1.{'a1' * 12}a", f"web.1.{'b2' * 12}b", True),
        ("ml/web-0/main", "ml/web-1/main", False),
        ("ml/web-b7n2x/main", "ml/web-b7n2x/proxy", False),
    ],
)
def test_which_names_are_one_service(one, other, is_same):
    assert (service_name(one) == service_name(other)) == is_same


def test_a_service_that_has_not_used_its_gpu_again_is_counted_as_idle():
    before = [record(ALWAYS | {"scrapes_with_context": 10}), record(ALWAYS, "b", image="b:1")]
    since = [record(IDLE), record(ALWAYS, "b", image="b:1"), record(IDLE, "shell", image="c:1")]
    assert Comparison("a", before, CONTENTS, 60).gpu_use(since) == (1, 1, ("cu12:1",))


@pytest.mark.parametrize(
    ("driver", "workload", "waived", "expected"),
    [
        (R580, CU12, None, ["keeps_failing"]),
        (R580, CU12 | {"logged_error": "libcuda_missing", "recent_failures": 3}, None, ["gpu_error_logged"]),
        (R580, CU12, "keeps_failing", []),
        (R580, FORCED_COMPAT, "compat_older_than_driver", []),
        (R570, CU12, None, []),
    ],
    ids=["no finding", "its log", "waived", "its cause is waived", "rolled back"],
)
def test_how_the_gate_reports_it(driver, workload, waived, expected):
    scrape = scrape_of(node(driver, workload), CONTENTS)
    (stored,) = scrape.running
    compared = Comparison("a", [Record("a", stored, **STEADY)], CONTENTS, 60).regressions(
        [Record("a", stored, **LOOPING)]
    )
    before = node(R570, {key: value for key, value in workload.items() if key != "recent_failures"})
    gate = examiner(CONTENTS, before, driver, [Waiver(workload["image"], waived)] if waived else ())
    assert [problem.reason for problem in gate.regressions(CONTENTS.host(scrape.host).host, (), compared)] == expected
