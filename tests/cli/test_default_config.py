"""Commands read /etc/cudafloor/config.yml, and use what the exporter that it names remembers."""

import json
import shutil
import subprocess

import pytest

from tests.stand_in.host import R570
from tests.support import needs
from tests.support.cards import H100
from tests.support.exporter import serving
from tests.support.processes import CUDAFLOOR, cudafloor, free_port


@pytest.fixture
def on_node(r570_host, tmp_path):
    """Runs a command in a mount namespace whose /etc has that config."""
    needs.root()

    def run(config, *arguments):
        (tmp_path / "etc/cudafloor").mkdir(parents=True, exist_ok=True)
        (tmp_path / "etc/cudafloor/config.yml").write_text(config)
        script = f'mount --bind {tmp_path}/etc /etc && exec "$@"'
        command = [
            needs.program("unshare"),
            "--mount",
            "sh",
            "-c",
            script,
            "-",
            CUDAFLOOR,
            *arguments,
            *r570_host.flags,
        ]
        return subprocess.run(command, capture_output=True, text=True, env=r570_host.env)

    return run


def test_the_default_file_is_read_unless_another_is_named(on_node):
    assert on_node("expected_gpus: 3", "health").stdout.startswith("fails: gpu_missing")
    assert on_node("expected_gpus: 3", "health", "--config.file", "/dev/null").returncode == 0


def test_its_count_of_gpus_is_not_that_of_a_saved_card(on_node, tmp_path):
    (tmp_path / "card.json").write_text(json.dumps({"format": 2, "host": {"driver": R570, "gpus": [H100]}}))
    assert on_node("expected_gpus: 3", "check", "--card", tmp_path / "card.json").returncode == 0


def test_a_mistake_in_it_is_named(on_node):
    result = on_node("expected_gpu: 3", "health")
    assert result.returncode == 2
    assert "/etc/cudafloor/config.yml" in result.stderr


@pytest.mark.parametrize("command", ["check", "health", "serve"])
def test_an_empty_name_is_not_taken_for_no_config(command):
    result = cudafloor(command, "--config.file", "")
    assert result.returncode == 2
    assert "--config.file: the file's name is empty" in result.stderr


@pytest.mark.slow
def test_a_gpu_that_the_exporter_has_seen_go_is_missing_for_check_and_health(on_node, r570_host, tmp_path):
    with serving(tmp_path, *r570_host.flags, env=r570_host.env) as exporter:
        exporter.wait_for("gpus", 2)
        r570_host.gpus.pop()
        for directory in (r570_host.pci, r570_host.proc / "driver/nvidia/gpus"):
            shutil.rmtree(directory / r570_host.address(1))
        r570_host.load(R570)
        exporter.wait_for("host_finding", 1, reason="gpu_missing")
        config = f"exporter: {{url: 'http://{exporter.address}'}}"
        assert on_node("", "health").returncode == 0
        assert on_node(config, "health").stdout.startswith("fails: gpu_missing")
        host = json.loads(on_node(config, "check", "--json").stdout)["host"]
        assert host["findings"][0]["reason"] == "gpu_missing"


@pytest.mark.parametrize(
    ("count", "status"), [("", "unknown"), ("expected_gpus: 2", "ok"), ("expected_gpus: 3", "fails")]
)
def test_without_its_exporter_the_host_is_read_and_only_a_count_rules_out_a_lost_gpu(on_node, count, status):
    config = f"exporter: {{url: 'http://127.0.0.1:{free_port()}'}}\n{count}"
    answer = json.loads(on_node(config, "health", "--json").stdout)
    assert answer["status"] == status
    assert "exporter_unreachable" in [gap["cause"] for gap in answer["gaps"]]


@pytest.mark.slow
def test_a_count_on_the_command_line_does_not_hide_that_the_exporter_has_seen_a_hang(on_node, tmp_path):
    host = {"driver": R570, "gpus": [H100], "errors": ["nvml"], "driver_hung": True}
    (tmp_path / "card.json").write_text(json.dumps({"format": 2, "host": host}))
    with serving(tmp_path, "--card", tmp_path / "card.json") as exporter:
        result = on_node(f"exporter: {{url: 'http://{exporter.address}'}}", "health", "--expected-gpus", "2")
    assert result.stdout.startswith("fails: driver_hung")
