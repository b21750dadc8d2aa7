"""The example configuration in a real Alertmanager."""

import subprocess

import pytest

from tests.alerts.promtool import ALERTS
from tests.support import needs
from tests.support.alertmanager import alerting
from tests.support.processes import eventually


@pytest.fixture
def alertmanager(tmp_path):
    with alerting(tmp_path) as alertmanager:
        yield alertmanager


def alert(name, instance, severity="critical", **labels):
    return {"alertname": name, "severity": severity, "cluster": "east", "instance": instance, **labels}


def below_floor(instance, workload, image, **labels):
    return alert("CudaFloorViolated", instance, workload=workload, image=image, **labels)


def delivered(alertmanager, count):
    """Each notification's receiver and its alerts' nodes, once `count` alerts have arrived."""
    eventually(lambda: sum(len(each.alerts) for each in alertmanager.notifications) >= count)
    return sorted(
        (each.receiver, each.group_labels["alertname"], sorted(a.labels["instance"] for a in each.alerts))
        for each in alertmanager.notifications
    )


def test_amtool_accepts_it():
    result = subprocess.run([needs.program("amtool"), "check-config", ALERTS / "alertmanager.yml"], capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_fifty_replicas_are_one_page_and_another_image_is_another(alertmanager):
    nodes = [f"n{number:02}" for number in range(50)]
    replicas = [below_floor(node, f"ml/chat-{node}/main", "chat:2", pod=f"chat-{node}") for node in nodes]
    alertmanager.post(*replicas, below_floor("n00", "other", "other:1"))
    assert delivered(alertmanager, 51) == [("page", "CudaFloorViolated", ["n00"]), ("page", "CudaFloorViolated", nodes)]


def test_hardware_pages_by_node_a_driver_fault_by_fleet_and_warnings_are_tickets(alertmanager):
    alertmanager.post(
        *(alert("CudaGpuLost", node) for node in "ab"),
        *(alert("CudaDriverMismatch", node) for node in "cd"),
        *(alert("CudaBranchEndOfLife", node, "warning", driver_branch="570") for node in "cd"),
        alert("CudaBranchEndOfLife", "e", "warning", driver_branch="535"),
        alert("CudaCpuOnlyBuild", "e", "warning", workload="app", image="app:1"),
    )
    assert delivered(alertmanager, 8) == [
        ("page", "CudaDriverMismatch", ["c", "d"]),
        ("page", "CudaGpuLost", ["a"]),
        ("page", "CudaGpuLost", ["b"]),
        ("ticket", "CudaBranchEndOfLife", ["c", "d"]),
        ("ticket", "CudaBranchEndOfLife", ["e"]),
        ("ticket", "CudaCpuOnlyBuild", ["e"]),
    ]


@pytest.mark.parametrize("fault", ["CudaDriverMissing", "CudaDriverMismatch"])
def test_a_driver_fault_inhibits_what_it_causes_on_its_own_node(alertmanager, fault):
    inhibited = [
        below_floor("a", "app", "app:1"),
        alert("CudaWorkloadFailed", "a", "warning", workload="4711"),
        alert("CudaFabricNotReady", "a"),
        alert("CudaExporterBlind", "a", "warning", collector="nvml"),
    ]
    heard = [
        alert(fault, "a"),
        below_floor("b", "app", "app:1"),
        below_floor("a", "app", "app:1", cluster="west"),
        alert("CudaExporterBlind", "a", "warning", collector="workloads"),
        alert("SomebodyElses", "a", workload="app"),
    ]
    alertmanager.post(*inhibited, *heard)
    delivered(alertmanager, len(heard))
    sent = [each.labels for notification in alertmanager.notifications for each in notification.alerts]
    suppressed = [each["labels"] for each in alertmanager.alerts() if each["status"]["inhibitedBy"]]
    for found, expected in ((sent, heard), (suppressed, inhibited)):
        assert sorted(sorted(labels.items()) for labels in found) == sorted(sorted(e.items()) for e in expected)
