import pytest

from cudafloor.collect.visible_gpus import gpus_in_reach
from cudafloor.workloads.model.sighting import DeviceChoice
from tests.support.cards import facts

MODELS = {"a": ("A100", "8.0"), "b": ("A100", "8.0"), "p": ("Quadro P400", "6.1")}


def host(order):
    gpus = [
        {"minor": at, "uuid": f"GPU-{each}", "pci_bus_id": f"0000:1{at}:00.0", "name": name, "compute_capability": cc}
        for at, each in enumerate(order)
        for name, cc in [MODELS[each]]
    ]
    return facts({"gpus": gpus}).host


@pytest.mark.parametrize(
    ("order", "minors", "choices", "expected"),
    [
        pytest.param("ap", (0, 1), [], "ap", id="no variable"),
        pytest.param("ap", (0, 1), [("0", False)], "a", id="both orders agree"),
        pytest.param("pa", (0, 1), [("0", False)], None, id="they do not"),
        pytest.param("pa", (0, 1), [("1", True)], "a", id="in the order of the bus"),
        pytest.param("pa", (), [("GPU-a", False)], "a", id="a process on the host names a UUID"),
        pytest.param("abp", (1, 2), [("0", False)], "b", id="a container counts its own from 0"),
        pytest.param("abp", (0, 1, 2), [("0", False), ("2", False)], "ap", id="each process has its own"),
        pytest.param("abp", (0, 1, 2), [("1,7,2", False)], "b", id="CUDA stops at an entry that names none"),
        pytest.param("ap", (0, 1), [("", False)], "ap", id="hiding all is a fault of its own"),
        pytest.param("ab", (0, 1), [("0", False)], "ab", id="one model"),
    ],
)
def test_the_gpus_on_which_a_workload_is_judged(order, minors, choices, expected):
    found = gpus_in_reach(host(order), minors, [DeviceChoice(*each) for each in choices])
    assert found == (expected and tuple(f"GPU-{each}" for each in expected))
