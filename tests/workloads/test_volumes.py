"""A real ext4 volume beside a FUSE mount that hangs. The exporter must never keep the disk in use."""

import contextlib
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import fuse, needs
from tests.support.exporter import serving
from tests.support.processes import eventually
from tests.support.roots import Root

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def ext4(directory):
    """Yields a path that exists for as long as the kernel has the filesystem in use."""
    directory.mkdir()
    image = directory.with_suffix(".img")
    subprocess.run([needs.program("mkfs.ext4"), "-q", image, "16M"], check=True, capture_output=True)
    subprocess.run(["mount", "-o", "loop", image, directory], check=True)
    try:
        device = subprocess.check_output(["findmnt", "-no", "SOURCE", directory], text=True).strip()
        yield Path("/sys/fs/ext4", Path(device).name)
    finally:
        subprocess.run(["umount", "--lazy", directory], capture_output=True)


@pytest.mark.parametrize("stop", [None, signal.SIGTERM, signal.SIGKILL], ids=["it runs on", "stopped", "killed"])
def test_a_reader_that_cannot_be_killed_pins_no_volume(tmp_path, docker, r570_host, stop):
    (tmp_path / "config.yml").write_text("workloads: {read_timeout: 1h}")
    with (
        serving(tmp_path, "--config.file", tmp_path / "config.yml", wrapper=r570_host.wrapper) as exporter,
        ext4(tmp_path / "disk") as in_use,
        fuse.stalled(tmp_path / "data/bucket"),
    ):
        Root(tmp_path / "disk/root").venv("/opt/venv")
        volumes = [f"--volume={tmp_path}/disk/root/opt:/opt", f"--volume={tmp_path}/data:/data"]
        # The reader finds its directories on the disk first, and then hangs on the bucket.
        variables = ["--env=PYTHONPATH=/opt/venv/lib:/data/bucket/site"]
        docker.run("hung", "plain:1", flags=[*docker.gpu(), *volumes, *variables])
        exporter.wait_for("workload_status", 1, workload="hung", status="unknown")
        if stop:
            exporter.process.send_signal(stop)
            exporter.process.wait()
        docker("rm", "-f", "hung")
        assert in_use.exists()
        subprocess.run(["umount", tmp_path / "disk"], check=True)
        eventually(lambda: not in_use.exists())
        if not stop:
            exporter.wait_for("stuck_readers", 1)


def test_packages_that_change_under_an_idle_container_change_its_verdict(tmp_path, docker, r570_host):
    (tmp_path / "config.yml").write_text("workloads: {rescan: 1s}")
    volume = Root(tmp_path / "volume")
    with serving(tmp_path, "--config.file", tmp_path / "config.yml", wrapper=r570_host.wrapper) as exporter:
        docker.run("idle", "plain:1", flags=[*docker.gpu(), f"--volume={volume.path}:/data"])
        exporter.wait_for("workload_status", 1, workload="idle", status="ok")
        site = volume.venv("/venv")
        volume.torch(site, "12.8")
        exporter.wait_for("workload_floor_satisfied", 1, workload="idle")
        shutil.rmtree(volume.path / site[1:] / "torch-2.9.0.dist-info")
        volume.torch(site, "13.0", version="2.14.1")
        exporter.wait_for("workload_floor_satisfied", 0, workload="idle")
