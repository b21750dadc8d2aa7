"""What the memory keeps of a workload's path to the GPU, and of its use of it."""

import pytest

from cudafloor.collect.memory import Memory
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.workloads.model.sighting import Ending, ProcessUse
from tests.collect.test_memory import R570, R580, sighting
from tests.support.cards import findings, judged_on

REFUSED = {"cuda": "12.8", "evidence": "program", "path_to_gpu": {"refusal": {"cause": "nvml"}}}


@pytest.fixture
def memory():
    return Memory(900, (), builtin_tables(), lambda: 1_800_000_000)


def judged(memory, host, now):
    return judged_on(host, memory.workloads(host, now)[0])


def test_a_refusal_is_a_fact_of_the_latest_start(memory):
    memory.note(sighting(0, cuda="12.8", evidence="mapped"), R570, 0)
    memory.note(sighting(10, Ending.REFUSED, **REFUSED), R570, 11)
    assert findings(judged(memory, R570, 11)) == {"start_refused": "fatal"}
    memory.note(sighting(20, cuda="12.8", evidence="search"), R570, 20)
    assert findings(judged(memory, R570, 20)) == {}


@pytest.mark.parametrize(("at", "host", "status"), [(10, R570, "fails"), (10, R580, "ok"), (-60, R570, "ok")])
def test_a_refusal_under_another_driver_or_before_this_boot_says_nothing(memory, at, host, status):
    memory.note(sighting(at, Ending.REFUSED, **REFUSED), R570, 11)
    assert judged(memory, host, 12).status == status


def test_a_container_that_outlives_its_driver_has_the_wrong_libcuda(memory):
    memory.note(sighting(0, cuda="12.8", path_to_gpu={"libcuda": [{"version": "570.133.20"}]}), R570, 0)
    assert findings(judged(memory, R570, 1)) == {}
    assert findings(judged(memory, R580, 2)) == {"libcuda_wrong": "risk"}


def test_nvmls_list_adds_to_what_proc_shows(memory):
    memory.note(sighting(0)._replace(processes=(ProcessUse(7, False, 12), ProcessUse(8, False, 13))), R570, 0)
    for listed, in_use, status in [({9}, False, "fails"), ({7}, True, "fails"), ({8}, True, "unknown")]:
        memory.note_contexts(frozenset(listed))
        workload = judged(memory, R570, 1)
        assert (workload.gpu_in_use, workload.status) == (in_use, status)


@pytest.mark.parametrize(("ending", "processes"), [(None, None), (Ending.FAILED, (ProcessUse(7, True, 13),))])
def test_use_is_not_known_without_a_live_process_to_look_at(memory, ending, processes):
    memory.note(sighting(0, ending)._replace(processes=processes), R570, 1)
    workload = judged(memory, R570, 1)
    assert workload.gpu_in_use is None
    assert workload.status == "fails"
