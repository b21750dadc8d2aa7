"""The playbooks `reboot` and `rollback`, on a guest that boots through real GRUB."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from tests.ansible.controller import Controller, install_collection
from tests.support.alertmanager import alerting
from tests.support.prometheus import scraping
from tests.vm.exporter import GuestExporter
from tests.vm.grub_disk import build_grub_disk
from tests.vm.guest import booted, patiently

pytestmark = [pytest.mark.slow, pytest.mark.grub, pytest.mark.timeout(3600)]
_PATIENT = {"cudafloor_gate_timeout": 300, "cudafloor_reboot_timeout": 600}


@pytest.fixture(scope="module")
def guest():
    with booted(build_grub_disk) as guest:
        GuestExporter(guest).install()
        guest("update-grub")  # as the newer kernel's package does
        yield guest


@pytest.fixture(scope="module")
def controller(guest):
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cf-")))
        target = {"targets": [f"127.0.0.1:{guest.exporter_port}"], "labels": {"instance": "gpu1"}}
        job = {"job_name": "cudafloor", "scrape_interval": "5s", "static_configs": [target]}
        prometheus = stack.enter_context(scraping(directory, scrape_configs=[job]))
        patiently(lambda: prometheus.values("cudafloor_host_status{status='ok'}") == [1])
        host = {"ansible_host": "127.0.0.1", "ansible_port": guest.ssh_port, "ansible_user": "root"}
        host |= {"ansible_ssh_private_key_file": str(guest.key), "ansible_become": False, "ansible_timeout": 60}
        servers = {
            "cudafloor_prometheus": prometheus,
            "cudafloor_alertmanager": stack.enter_context(alerting(directory)),
        }
        variables = _PATIENT | {name: {"url": server.url} for name, server in servers.items()}
        controller = Controller(directory, install_collection(directory / "collections"), {"gpu1": host}, variables)
        yield stack.enter_context(contextlib.closing(controller))


def after_a_reset(guest):
    """Returns the kernel. Nothing is shut down, so nothing can choose it on the way."""
    boots = guest.boots
    guest("sync; systemd-run --on-active=3 --timer-property=AccuracySec=1 reboot --force --force")
    guest.disconnect()
    patiently(lambda: guest.boots > boots, 600)
    return guest("uname -r")


def test_a_kernel_is_booted_once_becomes_the_default_after_the_gate_and_is_rolled_back(guest, controller):
    old, new = guest("ls -v /usr/lib/modules").split()
    assert guest("uname -r") == old
    boots_next = "grub-editenv - list | grep next_entry; grep 'set default=' /boot/grub/grub.cfg"
    noted = controller.tasks("note", {"ansible.builtin.raw": f"({boots_next}) > /root/before-the-gate"})

    run = controller.run("reboot", after_boot_tasks=noted)
    assert (run.status, run.outcomes, guest("uname -r")) == (0, {"gpu1": "upgraded"}, new)
    assert f"from {old} to {new}, which becomes the default only after the gate" in " ".join(run.rows)
    # GRUB has forgotten the entry, so a node that hung here would have come back on the old kernel.
    once, *_, default = guest("cat /root/before-the-gate").splitlines()
    assert (once, old in default) == ("next_entry=", True)
    assert after_a_reset(guest) == new

    run = controller.run("rollback")
    assert (run.status, run.outcomes, guest("uname -r")) == (0, {"gpu1": "rolled back"}, old)
    guest("update-grub")
    assert after_a_reset(guest) == old
