"""What real runtimes keep of a failed container's output."""

import pytest

from tests.support import podman as podman_support
from tests.support.exporter import serving

pytestmark = pytest.mark.slow
SECRET = "token-0451"
ERROR = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
DIES = f"sleep 1; echo '[{SECRET}] {ERROR}' >&2; exit 1"
RUNS_OUT = "sleep 1; echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB' >&2; exit 1"


def await_finding(exporter, name):
    return exporter.wait_for("workload_finding", 1, workload=name, reason="no_kernel_image", impact="fatal")


def test_dockers_logs_are_read_and_their_text_is_never_published(docker, exporter):
    flags = {"json": [], "local": ["--log-driver=local"], "removed": ["--rm"], "loop": ["--restart=always"]}
    for name, more in flags.items():
        docker.run(name, "cu12:1", DIES, [*docker.gpu(), *more])
    docker.run("full", "cu12:1", RUNS_OUT, docker.gpu())
    for name in flags:
        await_finding(exporter, name)
    exporter.wait_for("workload_outcome", 1, workload="full", outcome="failed")
    metrics = exporter.wait_for("workload_status", 1, workload="full", status="unknown")
    assert metrics.value("host_status", status="ok") == 1
    assert (
        SECRET not in metrics.text + exporter.get("/card.json").text + exporter.get("/").text + exporter.log.read_text()
    )


def test_a_failure_from_before_the_exporter_started_is_read_unless_that_is_turned_off(tmp_path, docker, r570_host):
    docker.run("earlier", "cu12:1", DIES, docker.gpu(), detach=False)
    with serving(tmp_path, wrapper=r570_host.wrapper) as exporter:
        await_finding(exporter, "earlier")
    (tmp_path / "config.yml").write_text("workloads: {read_logs: false}")
    with serving(tmp_path, "--config.file", tmp_path / "config.yml", wrapper=r570_host.wrapper) as exporter:
        exporter.wait_for("workload_recent_failures", 1, workload="earlier")
        assert exporter.workload("earlier")["status"] == "unknown"


def test_runs_under_new_names_are_counted_together(docker, exporter):
    for number in range(3):
        docker.run(f"run-{number}", "cu12:1", DIES, [*docker.gpu(), "--rm"], detach=False)
    exporter.wait_for("workload_failed_runs", 3, workload="run-0")


@pytest.mark.parametrize("user", [0, podman_support.UNLISTED_USER], ids=["rootful", "rootless"])
def test_podmans_log_is_read(roots, exporter, user):
    with podman_support.podman(user) as podman:
        podman.image("localhost/cu12:1", roots["cu12"])
        podman.run("job", "localhost/cu12:1", DIES, [*podman.gpu, "--rm", "--log-driver=k8s-file"])
        await_finding(exporter, f"{podman.prefix}job")
