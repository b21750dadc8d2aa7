"""The life cycle of one start of a container."""

import os

import pytest

from cudafloor.facts.workload import Workload
from cudafloor.workloads.model.reading import Reply
from cudafloor.workloads.model.sighting import Ending
from tests.workloads.lifecycle.simulation import CU13, LAUNCH, PID

WELL, FAILED, REFUSED, UNKNOWN = Ending.WELL, Ending.FAILED, Ending.REFUSED, Ending.UNKNOWN


def endings(node):
    return [sighting.ending for sighting in node.sightings]


def test_a_running_container_is_read_once_through_its_own_root(node):
    node.start_container()
    node.answer()
    node.wait(120)
    (request,) = node.requests
    assert request.held
    assert request.programs[0].executable == "/app/train"
    assert endings(node) == [None]
    assert node.sightings[0].reading.gpu_access


def test_it_is_read_again_once_it_has_loaded_a_library(node):
    node.start_container()
    node.answer()
    node.procfs.start(PID, "/app/train", namespace="container", libraries=["/lib/libcudart.so.13"])
    node.wait(1)
    assert [request.programs[0].mapped for request in node.requests] == [(), ("/lib/libcudart.so.13",)]


def test_one_that_is_refused_with_no_process_is_read_from_its_layers(node):
    files = node.create_container()
    node.wait(5)  # a slow hook
    assert not node.requests
    files.is_there, files.recorded = False, REFUSED
    node.wait(1)
    (request,) = node.requests
    assert (request.programs, request.held, request.layers.image) == ((LAUNCH,), None, ("/layer",))
    node.answer()
    assert endings(node) == [REFUSED]
    assert not node.sightings[0].seen_alive
    assert not node.is_following


def test_a_pause_container_is_neither_read_nor_reported(node):
    files = node.create_container()
    files.description = files.description._replace(is_ignored=True)
    node.procfs.start(PID, "/pause", namespace="pause")
    files.first_pid = PID
    node.wait(5)
    node.end_process()
    assert not node.requests
    assert not node.sightings
    assert not node.is_following


def test_one_that_dies_before_its_exec_is_read_through_the_root_that_was_held(node):
    files = node.start_container(program=None)
    assert not node.requests
    files.recorded = FAILED
    node.end_process()
    (request,) = node.requests
    assert request.held
    assert request.programs == (LAUNCH,)
    node.answer()
    assert endings(node) == [FAILED]


def test_one_that_is_created_and_never_started_is_judged_by_its_spec(node):
    node.start_container(program=None)
    node.wait(1)
    assert [request.programs for request in node.requests] == [(LAUNCH,)]


def test_one_that_dies_while_it_is_read_waits_for_the_reading(node):
    files = node.start_container()
    files.recorded = FAILED
    node.end_process()
    node.wait(20)
    assert not node.sightings
    node.answer()
    assert endings(node) == [FAILED]
    assert node.sightings[0].reading.bundle == CU13.contents.bundle
    assert not node.is_following


def test_a_slow_reading_is_not_known_until_it_comes(node):
    node.start_container()
    node.answer(Reply(Workload(error="its files are slow to read"), final=False))
    node.answer()
    assert [sighting.reading.bundle.was_read for sighting in node.sightings] == [False, True]


def test_a_process_that_took_over_its_id_is_not_read(node):
    files = node.start_container()
    node.answer()
    files.recorded = WELL
    node.procfs.end(PID)
    node.procfs.start(PID, "/usr/bin/stranger")
    node.wait(1)
    assert len(node.requests) == 1
    assert endings(node) == [None, WELL]


def test_an_id_that_was_reused_before_it_was_first_seen_is_not_read(node):
    files = node.create_container()
    node.procfs.start(PID, "/usr/bin/stranger")
    files.first_pid, files.is_its_process, files.recorded = PID, False, FAILED
    node.wait(1)
    node.answer()
    assert [(request.programs, request.held) for request in node.requests] == [((LAUNCH,), None)]
    assert not node.sightings[0].seen_alive


@pytest.mark.parametrize(
    ("after", "recorded", "kernel_status", "ending"),
    [
        pytest.param(0, FAILED, None, FAILED, id="the runtime has it at once"),
        pytest.param(2, FAILED, None, FAILED, id="the runtime has it late"),
        pytest.param(4, FAILED, None, UNKNOWN, id="the runtime has it too late"),
        pytest.param(0, None, None, UNKNOWN, id="nobody ever has it"),
        pytest.param(0, UNKNOWN, None, UNKNOWN, id="the runtime keeps none"),
        pytest.param(0.3, UNKNOWN, 1, FAILED, id="only the kernel has it"),
        pytest.param(0, None, 0, WELL, id="the kernel has it first"),
        pytest.param(0, None, 137, UNKNOWN, id="it was killed"),
        pytest.param(0, WELL, 137, WELL, id="its operator stopped it"),
    ],
)
def test_an_exit_status_that_comes_late_or_never(node, after, recorded, kernel_status, ending):
    files = node.start_container()
    node.answer()
    node.end_process()
    node.wait(after)
    files.recorded, node.kernel_status = recorded, kernel_status
    node.wait(5)
    assert endings(node) == [None, ending]
    assert not node.is_following


def test_it_claims_its_mount_namespace_only_while_it_runs(node):
    node.start_container()
    namespace = os.readlink(node.procfs.path / f"{PID}/ns/mnt")
    assert namespace in node.context.claims
    node.end_process()
    assert namespace not in node.context.claims


def test_one_whose_step_raises_is_not_left_running(node):
    files = node.start_container()
    node.answer()
    files.ending = lambda: 1 / 0
    node.end_process()
    assert isinstance(node.errors.pop(), ZeroDivisionError)
    assert endings(node) == [None, UNKNOWN]
    assert not node.is_following


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_step_of_the_wall_clock_changes_no_order(node, step):
    files = node.start_container()
    node.answer()
    node.time.booted += step
    files.recorded = FAILED
    node.end_process()
    node.wait(1)
    node.start_container()
    node.answer()
    first, second = node.sightings[-2:]
    assert first.started < first.ended <= second.started < node.time.now
