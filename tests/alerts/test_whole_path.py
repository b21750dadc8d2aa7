"""From a container's crash to a page and back, with nothing standing in but the driver."""

import subprocess
from pathlib import Path

import pytest

from tests.stand_in.host import R580, library
from tests.support import downloads, images, needs
from tests.support.alertmanager import alerting
from tests.support.processes import eventually
from tests.support.prometheus import scraping

pytestmark = pytest.mark.slow
# The stand-in libcuda is told which CUDA the stand-in host's driver supports, at each start.
START = "read _ _ cuda _ < /host/nvml; STAND_IN_CUDA=$cuda STAND_IN_GPUS=1 exec /usr/bin/app"


@pytest.fixture
def image(tmp_path, docker):
    """A program on the real CUDA 13 runtime wheel."""
    root = images.add_venv(images.busybox_root(tmp_path / "root"), downloads.site(downloads.CUDART_13))
    runtime = next(root.glob("opt/**/libcudart.so.13"))
    build = [needs.program("gcc"), Path(__file__).with_name("cuda_app.c"), runtime, "-o", tmp_path / "app"]
    subprocess.run(build, check=True)
    images.add_program(images.add_program(root, runtime, "unused"), tmp_path / "app", "usr/bin/app")
    (root / "unused").unlink()
    libraries = f"/{runtime.parent.relative_to(root)}:/usr/local/nvidia/lib64"
    return docker.image("app:13", root, f"ENV PATH={images.VENV_PATH}", f"ENV LD_LIBRARY_PATH={libraries}")


def test_a_crash_loop_on_r570_pages_once_and_resolves_on_r580(tmp_path, docker, image, exporter, r570_host):
    driver = ["-v", f"{library('libcuda').parent}:/usr/local/nvidia/lib64:ro", "-v", f"{r570_host.folder}:/host:ro"]
    with (
        alerting(tmp_path) as alertmanager,
        scraping(tmp_path, exporter.address, **alertmanager.prometheus_config(tmp_path)) as prometheus,
    ):
        prometheus.wait_for("cudafloor_driver_branch", 570)
        docker.run("trainer", image, START, [*docker.gpu(), *driver, "--restart", "always"])

        (page,) = eventually(lambda: alertmanager.sent_to("page"))
        (alert,) = page.alerts
        assert b"CUDA error 35" in docker("logs", "trainer").stdout
        assert alert.labels == {
            "alertname": "CudaFloorViolated",
            "severity": "critical",
            "job": "cudafloor",
            "instance": exporter.address,
            "runtime": "docker",
            "workload": "trainer",
            "container": "trainer",
            "image": "app:13",
        }
        assert alert.annotations["description"] == (
            f"trainer (image app:13) on {exporter.address} cannot use its GPU, because the driver is too old."
            " Its CUDA needs driver branch R580 or newer. The node runs R570."
        )
        failures = exporter.value("workload_recent_failures", workload="trainer")
        eventually(lambda: exporter.value("workload_recent_failures", workload="trainer") > failures)
        assert alertmanager.sent_to("page") == [page]

        r570_host.boot(R580)

        eventually(lambda: len(alertmanager.sent_to("page")) > 1)
        exporter.wait_for("workload_running", 1, workload="trainer")
        exporter.wait_for("workload_recent_failures", 0, workload="trainer")
        told = [[(each.status, each.labels) for each in sent.alerts] for sent in alertmanager.sent_to("page")]
        assert told == [[("firing", alert.labels)], [("resolved", alert.labels)]]
        assert (
            prometheus.values("sum(count_over_time(ALERTS{alertname='CudaWorkloadFailed',alertstate='firing'}[1h]))")
            == []
        )
