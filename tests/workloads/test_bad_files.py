"""Containers with files that are meant to harm or mislead, beside a good one, under an unmodified exporter."""

import contextlib
import os
import subprocess

import pytest

from cudafloor.bundle.files.index import MAX_ENTRIES
from tests.support import binaries
from tests.support.exporter import serving
from tests.support.host_programs import in_cgroup, waiting
from tests.support.processes import CUDAFLOOR, eventually, running
from tests.support.roots import Root

pytestmark = pytest.mark.slow
SITE = "/opt/venv/lib/python3.11/site-packages"
VERSION, LIBRARY = f"{SITE}/torch/version.py", f"{SITE}/torch/lib/libtorch_cuda.so"
ON_THE_HOST, SECRET = "7.7.7777", "hunter2hunter2"


def replace(root, path, make):
    file = root.path / path.lstrip("/")
    file.unlink(missing_ok=True)
    make(file)


def sparse(file):
    file.touch()
    os.truncate(file, 100 << 30)


def crowd(root, _):
    first = root.file(f"{SITE}/0")
    for number in range(1, MAX_ENTRIES + 1):
        os.link(first, first.with_name(str(number)))


GOOD_LIBRARY = binaries.library(binaries.container("sm_90", release="13.0"))
HARM = {
    "link-out": lambda root, host_file: replace(root, VERSION, lambda file: file.symlink_to(host_file)),
    "link-up": lambda root, host_file: replace(root, VERSION, lambda f: f.symlink_to("../" * 30 + str(host_file))),
    "link-by-proc": lambda root, host_file: replace(root, VERSION, lambda f: f.symlink_to(f"/proc/2/root{host_file}")),
    "link-loop": lambda root, _: replace(root, VERSION, lambda file: file.symlink_to(file.name)),
    "fifo": lambda root, _: replace(root, VERSION, os.mkfifo),
    "device": lambda root, _: replace(root, LIBRARY, lambda file: file.symlink_to("/dev/zero")),
    "huge-metadata": lambda root, _: replace(root, f"{SITE}/torch-2.9.0.dist-info/METADATA", sparse),
    "huge-record": lambda root, _: sparse(root.file(f"{SITE}/flash_attn-2.8.0.dist-info/RECORD")),
    "huge-version": lambda root, _: replace(root, VERSION, sparse),
    "huge-library": lambda root, _: replace(root, LIBRARY, sparse),
    "crowded": crowd,
    "truncated": lambda root, _: root.file(LIBRARY, GOOD_LIBRARY[:-100]),
    "lying": lambda root, _: root.file(LIBRARY, binaries.library(binaries.container("sm_50")[:8] + b"\xff" * 99)),
    "not-utf8": lambda root, _: root.file(VERSION, b"\xff\xfe__version__ = '\xc3\x1b[2J'\ncuda = '13.0'\n"),
}


def everything_shown(exporter, host):
    check = subprocess.run([*host.wrapper, CUDAFLOOR, "check", "--log.level=debug"], capture_output=True, text=True)
    assert "Traceback" not in check.stderr
    served = (exporter.get(path).text for path in ("/metrics", "/card.json", "/"))
    return "".join((*served, exporter.log.read_text(), check.stdout, check.stderr))


def test_each_gets_a_true_verdict_or_none_and_nothing_leaks(tmp_path, docker, r570_host):
    host_file = tmp_path / "version.py"
    host_file.write_text(f"__version__ = '{ON_THE_HOST}'\ncuda = '12.8'\n")
    for name, harm in HARM.items():
        root = Root(tmp_path / name)
        root.torch(root.venv("/opt/venv"), "13.0", library=GOOD_LIBRARY)
        harm(root, host_file)
        flags = [*docker.gpu(), f"--volume={root.path}/opt:/opt:ro", f"--env=TOKEN={SECRET}", "--pid=host"]
        docker.run(name, "plain:1", f"sleep 600; echo {SECRET}", flags)
    docker.run("good", "cu12:1", flags=docker.gpu())
    with serving(tmp_path, "--log.level=debug", wrapper=r570_host.wrapper) as exporter:
        exporter.wait_for("workload_status", 1, workload="good", status="ok")
        exporter.wait_for("limit_reached", 1, limit="entries")
        metrics = exporter.wait_for("scrape_collector_success", 1, collector="workloads")
        statuses = {s.labels["workload"]: s.labels["status"] for s in metrics.find("workload_status") if s.value}
        assert {name: statuses[name] for name in HARM if statuses[name] not in ("fails", "unknown")} == {}
        assert {statuses[name] for name in ("huge-metadata", "truncated", "lying", "device")} == {"fails"}
        assert metrics.value("limit_reached", limit="file_size") == 1
        shown = everything_shown(exporter, r570_host)
    assert [each for each in (ON_THE_HOST, SECRET, "\x1b") if each in shown] == []


@pytest.mark.parametrize("runtime", ["docker", "slurm"])
def test_an_earlier_programs_ok_does_not_cover_one_that_cannot_be_read(tmp_path, docker, exporter, runtime):
    root, name = Root(tmp_path / "root"), "4711"
    for prefix, cuda in (("/opt/first", "12.8"), ("/opt/venv", "13.0")):
        root.torch(root.venv(prefix), cuda)
        replace(root, f"{prefix}/bin/python", waiting)
    crowd(root, None)
    script = "{0}/first/bin/python {0}/go; exec {0}/venv/bin/python {0}/never"
    with contextlib.ExitStack() as stack:
        if runtime == "docker":
            docker.run(name, "plain:1", script.format("/opt"), [*docker.gpu(), f"--volume={root.path}/opt:/opt:ro"])
        else:
            enter = stack.enter_context(in_cgroup("system.slice/slurmstepd.scope/job_4711/step_0", 2))
            command = [*enter, "env", "SLURM_STEP_GPUS=0", "sh", "-c", script.format(root.path / "opt")]
            stack.enter_context(running(command, tmp_path / "log"))
        exporter.wait_for("workload_status", 1, workload=name, status="ok")
        eventually(lambda: exporter.workload(name)["evidence"] == "program")
        root.file("/opt/go")
        metrics = exporter.wait_for("workload_status", 1, workload=name, status="unknown")
        assert metrics.value("limit_reached", limit="entries") == 1


def test_a_link_that_is_swapped_during_the_reading_leads_nowhere(tmp_path, docker, exporter, r570_host):
    outside = Root(tmp_path / "outside")
    outside.torch(SITE, "12.8", version=ON_THE_HOST)
    root = Root(tmp_path / "inside")
    root.torch(root.venv("/opt/venv"), "13.0")
    root.link("/opt/venv/out", f"{outside.path}/opt/venv/lib")
    swap = "cd /opt/venv; while :; do mv lib in; mv out lib; mv lib out; mv in lib; done"
    docker.run("swapping", "plain:1", swap, [*docker.gpu(), f"--volume={root.path}/opt:/opt"])
    exporter.wait_for("workload_gpu_access", 1, workload="swapping")
    assert not any(ON_THE_HOST in everything_shown(exporter, r570_host) for _ in range(3))


def test_more_hung_mounts_than_readers_leave_the_others_alone(tmp_path, docker, r570_host):
    # FUSE with nobody to answer it.
    options = "fd=3,rootmode=40000,user_id=0,group_id=0,allow_other"
    hang = f"exec 3<>/dev/fuse; busybox mount -i -t fuse -o {options} none /opt/venv/lib && echo hung; exec sleep 600"
    flags = [*docker.gpu(), "--device=/dev/fuse", "--cap-add=SYS_ADMIN", "--security-opt=apparmor=unconfined"]
    for number in range(9):
        docker.run(f"hung-{number}", "cu13:1", hang, flags)
    eventually(lambda: docker("logs", "hung-8").stdout)
    (tmp_path / "config.yml").write_text("workloads: {read_timeout: 1h}")
    with serving(tmp_path, "--config.file", tmp_path / "config.yml", wrapper=r570_host.wrapper) as exporter:
        for number in range(9):
            exporter.wait_for("workload_status", 1, workload=f"hung-{number}", status="unknown")
        docker.run("good", "cu12:1", flags=docker.gpu())
        exporter.wait_for("workload_status", 1, workload="good", status="ok")
        exporter.wait_for("limit_reached", 1, limit="read_time")
    assert exporter.process.returncode == 0


def test_a_name_with_quotes_markup_and_escapes_stays_text(tmp_path, docker, exporter, r570_host):
    name = 'a"} 1\nfake_metric 1\x1b[2J<script>[bold]{{ 7*7 }}\\'
    labels = {"pod.namespace": "ml", "pod.name": name, "container.name": "main"}
    flags = [f"--label=io.kubernetes.{key}={value}" for key, value in labels.items()]
    docker.run("odd", "cu13:1", flags=[*docker.gpu(), *flags])
    metrics = exporter.wait_for("workload_floor_satisfied", 0, namespace="ml")
    assert metrics.labels("workload_info")["pod"] == name.replace("\n", "\\n").replace("\x1b", "\\x1b")
    assert all(sample.name.startswith("cudafloor_") for sample in metrics.samples)
    assert "<script>" not in exporter.get("/").text
    shown = everything_shown(exporter, r570_host)
    assert ("\x1b" in shown, "\nfake_metric" in shown) == (False, False)
