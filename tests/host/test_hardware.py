"""The kernel and the modules that the playbooks check."""

import pytest

from cudafloor.host.hardware import kernels
from tests.support.boot import DRIVER, NEW, RUNNING, debian_node_without_next_module, grub_cfg


@pytest.fixture
def node(tmp_path):
    node = debian_node_without_next_module(tmp_path)
    for kernel in (RUNNING, NEW):
        node.write(f"/boot/vmlinuz-{kernel}")
    return node


def test_grubs_order_decides_even_where_a_newer_kernel_is_installed(node):
    """GRUB_FLAVOUR_ORDER has this effect on the menu."""
    node.write("/boot/grub/grub.cfg", grub_cfg(RUNNING, NEW))
    assert kernels(node.paths) == {
        "next_kernel": RUNNING,
        "kernels": [RUNNING, NEW],
        "modules": {RUNNING: DRIVER, NEW: None},
        "boot_loader": {"name": "grub", "entries": {kernel: f"advanced>id-{kernel}" for kernel in (RUNNING, NEW)}},
    }


def test_without_a_menu_the_newest_kernel_is_next(node):
    node.path("/boot/grub/grub.cfg").unlink()
    found = kernels(node.paths)
    assert (found["next_kernel"], found["boot_loader"]) == (NEW, None)
