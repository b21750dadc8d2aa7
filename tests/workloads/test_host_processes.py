"""Real processes on the host, with NVIDIA's real runtime loaded."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import downloads
from tests.support.exporter import serving
from tests.support.host_programs import in_cgroup, loading_cuda
from tests.support.processes import CUDAFLOOR, eventually, running

pytestmark = pytest.mark.slow


def names(metrics):
    return {sample.labels["workload"] for sample in metrics.find("workload_info")}


@pytest.mark.parametrize(
    ("cgroup", "version", "name"),
    [
        ("system.slice/inference.service", 1, "inference.service"),
        ("system.slice/inference.service", 2, "inference.service"),
        ("user.slice/user-65534.slice/user@65534.service/app.slice/jupyter.service", 2, "nobody/jupyter.service"),
        ("user.slice/user-1000.slice/session-7.scope", 2, os.path.basename(os.path.realpath(sys.executable))),
    ],
)
def test_it_is_named_by_its_unit(tmp_path, venvs, exporter, cgroup, version, name):
    with in_cgroup(cgroup, version) as enter, running([*enter, *loading_cuda(venvs["cu13"])], tmp_path / "log"):
        metrics = exporter.wait_for("workload_floor_satisfied", 0, runtime="host", workload=name)
        assert metrics.value("workload_gpu_access", workload=name) == 1
        assert exporter.workload(name)["evidence"] == "mapped"


def test_processes_of_one_unit_fail_if_any_does(tmp_path, venvs, exporter, r570_host):
    with in_cgroup("system.slice/two.service", 2) as enter:
        private_tmp = ["unshare", "--mount"]  # which makes no container of a service
        with running([*enter, *private_tmp, *loading_cuda(venvs["cu12"])], tmp_path / "log"):
            exporter.wait_for("workload_floor_satisfied", 1, runtime="host", workload="two.service")
            with running([*enter, *loading_cuda(venvs["cu13"])], tmp_path / "log"):
                assert names(exporter.wait_for("workload_floor_satisfied", 0)) == {"two.service"}
                checked = subprocess.run([*r570_host.wrapper, CUDAFLOOR, "check", "--json"], capture_output=True)
                assert [each["status"] for each in json.loads(checked.stdout)["workloads"]] == ["fails"]
            exporter.wait_for("workload_floor_satisfied", 1)


def test_a_service_that_keeps_crashing_is_one_series(venvs, exporter):
    with in_cgroup("system.slice/crashing.service", 2) as enter:
        for count in (1, 2):
            subprocess.run([*enter, *loading_cuda(venvs["cu13"], then="time.sleep(1.5); sys.exit(1)")])
            metrics = exporter.wait_for("workload_recent_failures", count, workload="crashing.service")
            assert metrics.value("workload_floor_satisfied") == 0


def test_real_torch_in_a_service_that_dies_on_the_driver(exporter):
    """Over NVIDIA's real libcuda 535, which it loads only just before it gives up."""
    python, driver = downloads.venv("torch==2.14.1") / "bin/python", downloads.debian_driver()
    command = ["env", f"LD_LIBRARY_PATH={driver}", python, "-c", "import torch; torch.zeros(1, device='cuda')"]
    with in_cgroup("system.slice/torch.service", 2) as enter:
        assert "too old" in subprocess.run([*enter, *command], capture_output=True, text=True).stderr
    metrics = exporter.wait_for("workload_running", 0, workload="torch.service")
    assert metrics.value("workload_finding", reason="driver_below_floor", impact="fatal") == 1
    assert metrics.labels("workload_info")["framework_version"] == "2.14.1"


def test_one_that_loads_only_the_driver_is_not_judged_by_the_wheels_beside_it(tmp_path, venvs, exporter):
    with (
        in_cgroup("system.slice/monitor.service", 2) as monitor,
        in_cgroup("system.slice/marker.service", 2) as marker,
        running([*monitor, *loading_cuda(venvs["cu13"], runtime=False)], tmp_path / "log"),
        running([*marker, *loading_cuda(venvs["cu12"])], tmp_path / "log"),
    ):
        exporter.wait_for("workload_floor_satisfied", 1, workload="marker.service")
        assert eventually(lambda: names(exporter.metrics()) == {"marker.service"})


def test_check_sees_one_that_began_before_it(tmp_path, venvs, r570_host, exporter):
    command = loading_cuda(venvs["cu13"])
    with in_cgroup("system.slice/old.service", 2) as enter, running([*enter, *command], tmp_path / "log"):
        exporter.wait_for("workload_running", 1, workload="old.service")
        result = subprocess.run([*r570_host.wrapper, CUDAFLOOR, "check", "--json"], capture_output=True)
    assert result.returncode == 1
    assert [(each["name"], each["status"]) for each in json.loads(result.stdout)["workloads"]] == [
        ("old.service", "fails")
    ]


def test_check_judges_one_with_more_than_16_mib_of_memory_maps(tmp_path, venvs, r570_host):
    shard = tmp_path.joinpath(*["d" * 250] * 12, "shard")
    shard.parent.mkdir(parents=True)
    shard.write_bytes(b"x")
    then = f"libc, file = ctypes.CDLL(None), open('{shard}'); "
    then += "[libc.mmap(None, 1, 1, 1, file.fileno(), 0) for _ in range(6000)]; time.sleep(600)"
    with running(loading_cuda(venvs["cu13"], then), tmp_path / "log") as job:
        eventually(lambda: Path(f"/proc/{job.pid}/maps").read_bytes().find(b"/libcud") > 16 << 20)
        result = subprocess.run([*r570_host.wrapper, CUDAFLOOR, "check", "--json"], capture_output=True)
    assert result.returncode == 1
    assert [each["status"] for each in json.loads(result.stdout)["workloads"]] == ["fails"]


def test_an_older_process_counts_after_a_younger_one_of_its_unit_has_failed(tmp_path, venvs, exporter):
    python, _, script, *libraries = loading_cuda(venvs["cu12"])
    waits = f"import os, time\nwhile not os.path.exists('{tmp_path}/go'): time.sleep(0.1)\n{script}"
    with in_cgroup("system.slice/both.service", 2) as enter:
        with running([*enter, python, "-c", waits, *libraries], tmp_path / "log"):
            subprocess.run([*enter, *loading_cuda(venvs["cu13"], then="time.sleep(1.5); sys.exit(1)")])
            exporter.wait_for("workload_running", 0, workload="both.service")
            (tmp_path / "go").touch()
            assert exporter.wait_for("workload_floor_satisfied", 1).value("workload_running") == 1
        exporter.wait_for("workload_running", None)


def test_a_false_conmon_cannot_hide_the_hosts_processes(tmp_path, venvs):
    """It names a grandchild on the host's root, whose parent has moved to another namespace."""
    shutil.copy("/bin/bash", tmp_path / "conmon")
    (tmp_path / "config.json").write_text('{"process": {"args": ["sleep"]}}')
    script = f"(sleep 600 & echo $! > {tmp_path}/pidfile; exec unshare --mount sleep 600) & trap 'kill -9 0' TERM; wait"
    command = [tmp_path / "conmon", "-c", script, "-b", tmp_path]
    with running(command, tmp_path / "log", start_new_session=True), in_cgroup("system.slice/a.service", 2) as enter:
        eventually((tmp_path / "pidfile").read_text)
        with serving(tmp_path) as exporter:
            exporter.wait_for("scrape_collector_success", 1, collector="workloads")
            with running([*enter, *loading_cuda(venvs["cu13"])], tmp_path / "log"):
                exporter.wait_for("workload_required_branch", 580, workload="a.service")
