"""A live container is never lost, whatever happens to its name."""

import pytest

from cudafloor.collect.memory import Memory
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.workloads.model.sighting import Ending
from tests.collect.test_memory import BOOTED, R570, sighting


@pytest.fixture
def memory():
    return Memory(900, (), builtin_tables(), lambda: BOOTED)


def note(memory, container, name, started, now, ending=None):
    memory.note(sighting(started, ending, name, image=container)._replace(container_id=container), R570, now)


def listed(memory, now):
    return {each.name: each.image for each in memory.workloads(R570, now)}


def test_a_renamed_container_keeps_its_entry_when_its_old_name_comes_and_goes(memory):
    note(memory, "first", "app-new", 0, 0)
    note(memory, "first", "app", 0, 5)
    note(memory, "second", "app-new", 10, 10)
    assert listed(memory, 11) == {"app": "first", "app-new": "second"}
    note(memory, "second", "app-new", 10, 20, Ending.WELL)
    assert listed(memory, 21) == {"app": "first"}


def test_a_rename_takes_over_the_name_of_a_newer_dead_container(memory):
    note(memory, "first", "old", 0, 0)
    note(memory, "second", "app", 5, 6, Ending.FAILED)
    note(memory, "first", "app", 0, 10)
    (workload,) = memory.workloads(R570, 11)
    assert (workload.name, workload.running, workload.recent_failures) == ("app", True, 0)


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "the newer is read first"])
def test_two_live_containers_of_one_name_are_both_listed(memory, order):
    for container, started in [("first", 0), ("second", 10)][::order]:
        note(memory, container, "app", started, 10)
    assert listed(memory, 20) == {"app": "second", "app#first": "first"}
    note(memory, "second", "app", 10, 30, Ending.WELL)
    assert listed(memory, 31) == {"app": "first"}
    note(memory, "first", "app", 0, 40, Ending.WELL)
    assert listed(memory, 41) == {}


def test_a_restart_that_is_seen_before_the_failure_adds_no_name(memory):
    note(memory, "first", "app", 0, 0)
    note(memory, "second", "app", 2, 2)
    assert listed(memory, 2.5) == {"app": "second"}
    note(memory, "first", "app", 0, 3, Ending.FAILED)
    assert [(each.name, each.recent_failures) for each in memory.workloads(R570, 60)] == [("app", 1)]


def test_a_late_end_does_not_stop_a_later_rename_from_being_followed(memory):
    note(memory, "first", "app", 5, 5)
    note(memory, "first", "app", 0, 6, Ending.FAILED)
    note(memory, "first", "renamed", 5, 7)
    assert listed(memory, 8) == {"renamed": "first"}
