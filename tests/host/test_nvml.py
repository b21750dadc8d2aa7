"""The exporter outlives the driver."""

import json
import os
import shutil
import subprocess
import sys
import threading

import pytest

from cudafloor.host import nvml
from cudafloor.host.gpus import GpuLister
from cudafloor.host.pci import BusReader
from cudafloor.inputs.reading import convert
from cudafloor.system import child
from cudafloor.system.paths import Paths
from tests.stand_in.host import HANG, R570, R580, Gpu
from tests.support.exporter import serving
from tests.support.processes import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def serve(tmp_path, host):
    def serve(config=""):
        (tmp_path / "config.yml").write_text(config)
        return serving(tmp_path, *host.flags, "--config.file", tmp_path / "config.yml", env=host.env)

    return serve


def is_alive(pid):
    return os.path.exists(f"/proc/{pid}")


def test_from_no_driver_through_a_mismatch_to_a_working_one(host, serve):
    host.plug(Gpu())
    with serve() as exporter:
        assert exporter.wait_for("host_finding", 1, reason="driver_missing").value("driver_loaded") == 0
        host.boot(R570, nvml=18)
        metrics = exporter.wait_for("nvml_error_info", 1, error="LibRmVersionMismatch")
        assert metrics.value("host_finding", reason="driver_mismatch", impact="fatal") == 1
        assert (metrics.value("gpus"), metrics.value("scrape_collector_success", collector="nvml")) == (None, 0)
        host.boot(R580)
        assert not exporter.wait_for("gpus", 1).find("host_finding", impact="fatal")


def test_scrapes_are_answered_while_nvml_hangs(host, serve):
    host.plug(Gpu()).boot(R580, nvml=HANG)
    with serve("nvml: {timeout: 1h}") as exporter:
        (pid,) = eventually(host.nvml_calls)
        metrics = exporter.wait_for("nvml_error_info", 1, error="Pending")
        assert (metrics.value("driver_branch"), metrics.value("gpus"), metrics.value("gpus_on_bus")) == (580, None, 1)
        assert metrics.value("host_status", status="unknown") == 1
        assert is_alive(pid)
    assert (exporter.process.returncode, is_alive(pid)) == (0, False)


def test_a_hang_ends_at_the_deadline_and_is_recovered_from(host, serve):
    host.plug(Gpu()).boot(R580, nvml=HANG)
    with serve("nvml: {timeout: 2s, interval: 1s}") as exporter:
        assert (
            exporter.wait_for("nvml_error_info", 1, error="Hung").value("scrape_collector_success", collector="nvml")
            == 0
        )
        assert not is_alive(host.nvml_calls()[0])
        host.load(R580)
        exporter.wait_for("gpus", 1)
    assert exporter.log.read_text().count("gave no answer") == 1
    assert "nvml.timeout" in exporter.log.read_text()


def test_it_is_asked_seldom_and_never_loaded_into_the_exporter(host, serve):
    host.plug(Gpu()).boot(R580)
    with serve() as exporter:
        first = exporter.wait_for("gpus", 1).value("collector_last_success_timestamp_seconds", collector="driver")
        eventually(lambda: exporter.value("collector_last_success_timestamp_seconds", collector="driver") > first + 3)
        with open(f"/proc/{exporter.process.pid}/maps") as maps:
            assert "libnvidia-ml" not in maps.read()
    assert len(host.nvml_calls()) == 1


def test_a_gpu_that_vanishes_without_trace_is_missed(host, serve):
    host.plug(Gpu(), Gpu()).boot(R580)
    with serve() as exporter:
        exporter.wait_for("gpus", 2)
        host.gpus.pop()
        host.load(R580)
        shutil.rmtree(host.proc / f"driver/nvidia/gpus/{host.address(1)}")
        shutil.rmtree(host.pci / host.address(1))
        assert exporter.wait_for("gpus", 1).value("host_finding", reason="gpu_missing") == 1


def test_no_second_child_while_one_cannot_be_killed(monkeypatch):
    """Only a kernel driver can make a process unkillable, so here the killing is what fails."""
    children, answered = [], threading.Semaphore(0)

    def start(*_):
        children.append(subprocess.Popen(["sleep", "600"], stdout=subprocess.PIPE))
        return children[-1]

    monkeypatch.setattr(child, "start_module", start)
    monkeypatch.setattr(child, "stop", lambda _: False)
    probe = nvml.Nvml(nvml.NvmlSettings(interval=0, timeout=0.01), answered.release)
    question = nvml.Question(None, None, ())
    try:
        probe.answer(question)
        answered.acquire()
        assert [probe.answer(each).error for each in (question, question._replace(gpus=(None,)))] == ["Hung"] * 2
        assert len(children) == 1
        children[0].kill()
        children[0].wait()
        probe.answer(question)
        answered.acquire()
        assert len(children) == 2
    finally:
        for each in children:
            each.kill()
            each.communicate()


def test_a_gpus_error_is_confirmed_long_before_the_next_probe_is_due(host, serve):
    host.plug(Gpu(), Gpu(nvml_error=999)).boot(R580)
    with serve("nvml: {interval: 1h}") as exporter:
        exporter.wait_for("host_finding", 1, reason="gpu_missing")
        host.gpus[1].nvml_error = 0
        host.load(R580)
        assert not exporter.wait_for("gpus", 2).find("host_finding", reason="gpu_missing")


def test_a_lost_gpu_stays_lost_until_it_is_seen_working(host):
    host.plug(Gpu()).boot(R580)
    paths = Paths(str(host.proc), str(host.sys), str(host.root))
    lister, bus = GpuLister(paths, remembers=False), BusReader(paths).read()

    def lost_after(answer):
        return lister.inventory(bus, convert(answer, nvml.Answer), None).gpus[0].lost

    assert lost_after({"error": "Hung"}) is None
    assert lost_after({"gpus": [{"index": 0, "lost": "needs a reset"}]}) == "needs a reset"
    assert lost_after({"error": "Hung"}) == "needs a reset"
    assert lost_after({"gpus": [{"index": 0}]}) is None
    assert lost_after({"error": "Hung"}) is None


def test_eight_gpus_may_take_five_seconds_each():
    assert nvml.NvmlSettings().deadline(8) > 8 * 5 + 5


def test_contexts_are_listed_for_whole_gpus_mps_clients_and_mig_slices(host):
    host.plug(Gpu(process=11, mps_client=12), Gpu(mig=1, process=13), Gpu()).boot(R580)
    command = [sys.executable, "-m", "cudafloor.host.nvml_child", host.libraries / "libnvidia-ml.so.1"]
    assert json.loads(subprocess.check_output(command, env=host.env))["contexts"] == [11, 12, 13]
