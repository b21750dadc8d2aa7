"""Runs of one image that fail under ever new names."""

import pytest

from cudafloor.collect.failed_runs import MAX_LISTED
from cudafloor.collect.memory import Memory
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.workloads.model.sighting import Ending
from tests.collect.test_memory import BOOTED, R570, R580, sighting


@pytest.fixture
def memory():
    return Memory(900, (), builtin_tables(), lambda: BOOTED)


def fail(memory, at, image="job:1", anchor=None, host=R570, **facts):
    memory.note(sighting(at, Ending.FAILED, f"run-{at}", image=image, **facts)._replace(anchor=anchor), host, at + 1)


def counts(memory, now, host=R570):
    return {each.name: each.failed_runs for each in memory.workloads(host, now) if each.failed_runs}


def test_a_thousand_runs_are_a_few_entries_and_the_first_counts_them_all(memory):
    for at in range(1050):
        fail(memory, at / 2)
    listed = memory.workloads(R570, 600)
    assert len(listed) == MAX_LISTED
    assert counts(memory, 600) == {"run-0.0": 1050}
    assert listed[0].last_failed_run == BOOTED + 525.5
    assert not memory.is_full


def test_the_first_run_stays_for_as_long_as_others_fail(memory):
    for at in range(0, 3600, 60):
        fail(memory, at)
        assert list(counts(memory, at + 2)) == ["run-0"] * (at > 0)
    assert memory.workloads(R570, 3600)[0].outcome == "failed"
    assert memory.workloads(R570, 3600 + 900) == ()


def test_runs_count_after_their_pods_were_deleted(memory, tmp_path):
    for at in (0, 30, 60):
        (pod := tmp_path / str(at)).mkdir()
        fail(memory, at, anchor=str(pod))
        memory.workloads(R570, at + 2)
        pod.rmdir()
        memory.workloads(R570, at + 20)
    assert counts(memory, 90) == {"run-30": 3}
    assert len(memory.workloads(R570, 90)) == 1


def test_other_images_and_other_reasons_are_counted_apart(memory):
    fail(memory, 0)
    fail(memory, 1, image="job:2")
    fail(memory, 2, cuda="12.8")
    assert counts(memory, 5) == {}


def test_failures_under_a_new_driver_are_counted_apart(memory):
    fail(memory, 0, cuda="12.8")
    fail(memory, 1, cuda="12.8", host=R580)
    assert counts(memory, 5, R580) == {}


def test_replicas_that_start_again_are_crash_loops_of_their_own(memory):
    replicas = range(MAX_LISTED + 2)
    for at in replicas:
        fail(memory, at)
    for at in replicas:
        memory.note(sighting(at + 20, Ending.FAILED, f"run-{at}", image="job:1"), R570, at + 21)
    assert [each.recent_failures for each in memory.workloads(R570, 40)] == [2] * len(replicas)
    assert counts(memory, 40) == {}
