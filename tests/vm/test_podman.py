"""Rootless Podman with crun, below a user's own systemd."""

import pytest

from tests.vm.jobs import Containers

pytestmark = [pytest.mark.slow, pytest.mark.vm, pytest.mark.timeout(1800)]  # the first also builds and boots the guest


@pytest.fixture(scope="module")
def engine(guest):
    # The GPU belongs to the group video, which only this flag takes into a user namespace.
    podman = Containers(guest, "podman", "alice", "--group-add keep-groups --stop-timeout 0")
    podman.import_images()
    return podman


@pytest.fixture
def podman(engine):
    yield engine
    engine.remove_all()


def test_a_running_container_is_named_for_its_user(guest, podman, exporter):
    podman.start("serving", 12)
    metrics = exporter.wait_for("workload_status", 1, runtime="podman", workload="alice/serving", status="ok")
    assert metrics.value("workload_gpu_access", workload="alice/serving") == 1
    assert metrics.labels("workload_info", workload="alice/serving")["image"] == "localhost/cuda12:1"
    assert [each.labels["workload"] for each in metrics.find("workload_running") if each.value] == ["alice/serving"]
    runtime, pid = podman("inspect --format '{{.OCIRuntime}} {{.State.Pid}}' serving").split()
    assert runtime == "crun"
    assert guest(f"cat /proc/{pid}/cgroup").startswith("0::/user.slice/user-1000.slice/user@1000.service/")


def test_a_container_that_fails_below_its_floor_is_remembered(podman, exporter):
    podman.exit("failing", 1)
    podman.start("failing", 13, "--rm")
    exporter.wait_for("workload_running", 0, runtime="podman", workload="alice/failing")
    metrics = exporter.wait_for("workload_recent_failures", 1, workload="alice/failing")
    assert metrics.value("workload_floor_satisfied", workload="alice/failing") == 0
    assert metrics.value("workload_gpu_access", workload="alice/failing") == 1


def test_its_last_words_are_read_from_the_journal(podman, exporter):
    podman.exit("logging", 1, "CUDA error: no kernel image is available for execution on the device")
    podman.start("logging", 12, "--rm --log-driver journald")
    exporter.wait_for("workload_finding", 1, workload="alice/logging", reason="no_kernel_image", impact="fatal")
