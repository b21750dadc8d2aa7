"""`cudafloor health` and /-/gpu-ready, on a stand-in host."""

import json
import os
import re
import socket
import time
from pathlib import Path

import bcrypt
import pytest

from cudafloor.cli.exporter_client import ExporterClient, ExporterSilent
from cudafloor.config.file import ServerSection
from cudafloor.decisions.readiness import Readiness
from cudafloor.host.rollout import RECORD
from tests.stand_in.host import HANG, R570, R580, Gpu
from tests.support import fuse
from tests.support.cards import H100
from tests.support.exporter import serving
from tests.support.processes import CUDAFLOOR, cudafloor, eventually, free_port, running


def ask_exporter(settings, seconds):
    try:
        return ExporterClient(settings).readiness(seconds)
    except ExporterSilent as error:
        return Readiness.not_known(str(error))


@pytest.fixture
def health(host):
    """The command, on a machine that has none of Slurm's programs."""
    env = {**host.env, "PATH": "/nonexistent", "SLURMD_NODENAME": "gpu1"}
    return lambda *flags: cudafloor("health", *host.flags, *flags, env=env)


def outcome(result):
    return result.returncode, result.stdout


def test_a_healthy_host_and_its_features(r570_host, health):
    assert outcome(health()) == (0, f"ok: driver {R570}, 2 x NVIDIA H100 80GB HBM3\n")
    features = set(health("--features").stdout.strip().split(","))
    assert features >= {"driver_ge_525.60.13", "driver_ge_570", "driver_le_570", "no_sm80"}
    assert features.isdisjoint({"driver_ge_575", "driver_le_565", "no_sm90"})


def test_a_host_that_fails_has_no_features_and_says_why_slurm_was_not_told(r570_host, health):
    r570_host.install(R580)
    assert outcome(health("--features")) == (1, "")
    result = health("--slurm")
    assert result.returncode == 1
    assert re.fullmatch(r"fails: driver_mismatch: .* gpu1: not updated: scontrol is not on PATH\]\n", result.stdout)


@pytest.mark.slow
def test_a_gpu_that_the_tables_lack_has_no_features(host, health):
    host.plug(Gpu(capability="13.0")).boot(R580)
    assert outcome(health("--features")) == (3, "")


@pytest.mark.slow
def test_a_hung_driver_is_not_known_and_leaves_no_probe_behind(host, health, tmp_path):
    host.plug(Gpu()).boot(R570, nvml=HANG)
    (tmp_path / "config.yml").write_text("nvml: {timeout: 500ms}")
    result = health("--slurm", "--config.file", tmp_path / "config.yml")
    assert outcome(result) == (
        3,
        "not known: collector_failed: NVML could not be queried (error: Hung). [Slurm node gpu1: left alone]\n",
    )
    assert [pid for pid in host.nvml_calls() if Path(f"/proc/{pid}").exists()] == []


@pytest.mark.slow
def test_it_ends_although_a_read_of_the_drivers_files_is_stuck_in_the_kernel(r570_host, health):
    with fuse.stalled(r570_host.proc / "driver/nvidia/gpus"):
        result = health()
    assert outcome(result) == (3, "not known: reading the driver's files failed, or took over 13 s\n")


@pytest.mark.slow
def test_a_long_timeout_for_nvml_does_not_hold_it_up(host, health, tmp_path):
    host.plug(Gpu()).boot(R570, nvml=HANG)
    (tmp_path / "config.yml").write_text("nvml: {timeout: 1h}")
    result = health("--format", "nhc", "--config.file", tmp_path / "config.yml")
    assert result.returncode == 0
    assert result.stdout.startswith("not known: ")


def test_a_booting_node_cannot_run_work_and_is_not_taken_out(host, health):
    host.plug(Gpu(bound_to=None))
    (host.proc / "uptime").write_text("600.25 9.5\n")
    result = health("--slurm")
    assert result.returncode == 1
    assert result.stdout.endswith("left alone: it is still booting]\n")
    result = health("--format", "nhc")
    assert result.returncode == 0
    assert result.stdout.startswith("not known: the node is still booting: driver_missing")
    assert health("--format", "nhc", "--boot-grace", "5m").returncode == 1


def test_nhc_is_not_told_to_resume_a_failed_node_until_it_is_known_to_be_healthy(r570_host, health):
    r570_host.install(R580)
    assert health("--format", "nhc").returncode == 1
    r570_host.load(R580, nvml=999)
    result = health("--format", "nhc")
    assert result.returncode == 1
    assert "not yet known to be healthy" in result.stdout
    assert "it last failed with driver_mismatch" in result.stdout
    r570_host.load(R580)
    assert health("--format", "nhc").returncode == 0
    r570_host.load(R580, nvml=999)
    assert health("--format", "nhc").returncode == 0


def test_nhc_drains_a_node_whose_driver_has_hung_since_five_minutes_ago(host, health, tmp_path):
    host.plug(Gpu()).boot(R570, nvml=HANG)
    (tmp_path / "config.yml").write_text("nvml: {timeout: 500ms}")
    notes = {"hung_since": time.time() - 300, "last_hung": time.time() - 60, "is_persistent": True}
    (host.root / "var/lib/cudafloor").mkdir(parents=True)
    (host.root / "var/lib/cudafloor/health.json").write_text(json.dumps(notes))
    result = health("--format", "nhc", "--config.file", tmp_path / "config.yml")
    assert result.returncode == 1
    assert result.stdout.startswith("fails: driver_hung")


def test_a_node_that_a_rollout_holds_is_left_alone(r570_host, health):
    record = r570_host.install(R580).root / RECORD.lstrip("/")
    record.parent.mkdir(parents=True)
    record.write_text(
        json.dumps({"work": {"before": {"version": R570}, "after": {"version": R580}, "phase": "install"}})
    )
    assert health("--slurm").stdout.endswith(f"left alone: a rollout of driver {R580} holds it]\n")


@pytest.mark.slow
def test_the_exporter_answers_for_the_host_alone(tmp_path):
    def serve(host):
        workload = {"name": "bad-image", "cuda": "13.0"}
        (tmp_path / "new").write_text(json.dumps({"format": 1, "host": host, "workloads": [workload]}))
        os.rename(tmp_path / "new", tmp_path / "card.json")

    def answer():
        response = exporter.get("/-/gpu-ready")
        return response.status_code, response.text.partition(":")[0]

    healthy = {"driver": R570, "gpus": [H100]}
    serve(healthy)
    with serving(tmp_path, "--card", tmp_path / "card.json") as exporter:
        assert exporter.get("/card.json").json()["status"] == "fails"
        assert answer() == (200, "ok")
        serve(healthy | {"errors": ["nvml"]})
        eventually(lambda: answer() == (200, "not known"))
        serve(healthy | {"errors": ["nvml"], "driver_hung": True})
        eventually(lambda: exporter.get("/-/gpu-ready").text.startswith("fails: driver_hung"))
        assert answer() == (503, "fails")
        serve(healthy | {"installed_driver": R580})
        eventually(lambda: "driver_mismatch" in exporter.get("/-/gpu-ready").text)
        result = cudafloor("health", "--exporter", f"http://{exporter.address}/-/gpu-ready")
        assert outcome(result) == (1, exporter.get("/-/gpu-ready").text)
        keys = exporter.get("/-/gpu-ready", headers={"Accept": "application/json"}).json()
    page = (Path(__file__).parents[2] / "docs/scheduling.md").read_text()
    assert set(keys) <= set(re.findall(r"(\w+)(?:\[\])?`", page))


@pytest.mark.slow
def test_an_exporter_with_a_password(r570_host, tmp_path):
    hashed = bcrypt.hashpw(b"secret", bcrypt.gensalt(4)).decode()
    (tmp_path / "web.yml").write_text(f"basic_auth_users: {{slurm: '{hashed}'}}")
    (tmp_path / "password").write_text("secret\n")
    port = free_port()
    command = [CUDAFLOOR, "serve", f"--web.listen-address=127.0.0.1:{port}", "--web.config.file", tmp_path / "web.yml"]
    with running([*command, *r570_host.flags], tmp_path / "log", env=r570_host.env):
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: "HTTP status 401; set `exporter.username`" in ask_exporter(ServerSection(url), 9).line)
        with_login = ServerSection(url, username="slurm", password_file=str(tmp_path / "password"))
        eventually(lambda: ask_exporter(with_login, 9).line.startswith(f"ok: driver {R570}"))


def test_an_exporter_that_is_down_or_silent_is_not_known():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        settings = ServerSection(f"http://127.0.0.1:{port.getsockname()[1]}")
        assert re.fullmatch(r"not known: cannot reach .*: Connection refused", ask_exporter(settings, 9).line)
        port.listen()
        assert ask_exporter(settings, 0.1).line.startswith("not known: ")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--slurm", "--format", "nhc"], "give only one of --slurm, --features and --format"),
        (["--exporter", ""], "--exporter: expected a URL"),
    ],
)
def test_bad_flags(health, flags, complaint):
    result = health(*flags)
    assert result.returncode == 2
    assert complaint in result.stderr


def test_a_bad_url_is_named_as_it_was_given(tmp_path):
    config = tmp_path / "config.yml"
    config.write_text("exporter: {url: nonsense}")
    assert f"{config}: exporter.url: expected a URL" in cudafloor("health", "--config.file", config).stderr
    assert "--exporter: expected a URL" in cudafloor("health", "--config.file", config, "--exporter", "bad").stderr
