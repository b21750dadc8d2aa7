"""Real containerd, with its state in a folder that only its own command line gives away."""

import os
import stat

import pytest

from tests.stand_in.host import R580
from tests.support import containerd as containerd_support

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def daemon(roots):
    with containerd_support.containerd() as ctr:
        os.mknod(ctr.folder / "nvidia0", stat.S_IFCHR | 0o666, os.makedev(195, 0))
        for name, root in roots.items():
            ctr.image(f"localhost/{name}:1", root)
        yield ctr


@pytest.fixture
def ctr(daemon):
    yield daemon
    daemon.remove_containers()


def run(ctr, name, image, script, *flags, **options):
    device = ("--device", ctr.folder / "nvidia0")
    return ctr("run", *device, *flags, f"localhost/{image}:1", name, "sh", "-c", script, **options)


def test_tasks_are_judged_and_their_removal_is_not_held_up(ctr, exporter, r570_host, roots):
    ctr.image("localhost/cu13:1", roots["cu13"], namespace="team")
    run(ctr, "old", "cu12", "exec sleep 600", "-d")
    run(ctr, "new", "cu13", "exec sleep 600", "-d", namespace="team")
    exporter.wait_for("workload_floor_satisfied", 1, runtime="containerd", workload="old", container="old")
    exporter.wait_for("workload_floor_satisfied", 0, runtime="containerd", workload="team/new", container="new")
    r570_host.boot(R580)
    exporter.wait_for("workload_floor_satisfied", 1, workload="team/new")
    ctr("tasks", "rm", "-f", "old")
    exporter.wait_for("workload_running", None, workload="old")


def test_repeated_failures_of_one_name_are_counted(ctr, exporter):
    for count in (1, 2, 3):
        assert run(ctr, "brief", "cu13", "sleep 0.3; exit 1", "--rm", check=False).returncode == 1
        metrics = exporter.wait_for("workload_recent_failures", count, workload="brief")
    assert metrics.value("workload_floor_satisfied", workload="brief") == 0


def test_a_task_that_a_prestart_hook_refuses_is_read_from_its_layers(tmp_path, ctr, exporter):
    # As nvidia-container-runtime does, this adds its hook after containerd has written the spec.
    spec_editor = tmp_path / "runc-with-hook"
    spec_editor.write_text(
        '#!/bin/sh\ncase " $* " in *" create "*)\n'
        """sed -i 's|^{|{"hooks":{"prestart":[{"path":"/bin/false"}]},|' config.json;;\nesac\nexec runc "$@"\n"""
    )
    spec_editor.chmod(0o755)
    result = run(ctr, "refused", "cu13", "true", "--rm", "--runc-binary", spec_editor, check=False)
    assert "hook" in result.stderr
    metrics = exporter.wait_for("workload_floor_satisfied", 0, workload="refused")
    assert metrics.value("workload_gpu_access", workload="refused") == 1
    assert exporter.workload("refused")["refused"]
