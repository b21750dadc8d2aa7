"""Choosing a kernel in Red Hat's GRUB and in systemd-boot. Their commands are imitated, and their files really read."""

import pytest
from plugins.module_utils import boot_loader
from plugins.module_utils.programs import StepError

from cudafloor.host.hardware import kernels
from tests.support.boot import DRIVER, NEW, RUNNING, BootFiles, grub_header


class RedHatsGrub:
    def __init__(self, node):
        self._node, self._variables = node, {}
        node.write("/boot/grub2/grub.cfg", grub_header("${saved_entry}") + "blscfg\n")
        for kernel in (RUNNING, NEW):
            node.write(f"/boot/loader/entries/abc-{kernel}.conf", f"title Linux ({kernel})\nlinux /vmlinuz-{kernel}\n")
        self.run("grub2-set-default", f"abc-{NEW}")

    def run(self, program, *arguments):
        if program == "grub2-editenv":
            self._variables.pop(arguments[-1], None)
        else:
            name = {"grub2-set-default": "saved_entry", "grub2-reboot": "next_entry"}[program]
            self._variables[name] = arguments[0]
        self._node.grubenv("/boot/grub2", **self._variables)

    def boot(self):
        self.run("grub2-reboot", "")


class SystemdBoot:
    def __init__(self, node):
        self._node = node
        node.efi_variable("LoaderInfo", "systemd-boot 252")
        for kernel in (RUNNING, NEW):
            node.write(f"/efi/abc/{kernel}/linux")
            node.write(f"/efi/loader/entries/abc-{kernel}.conf", f"version {kernel}\nlinux /abc/{kernel}/linux\n")

    def run(self, _, verb, entry):
        self._node.efi_variable({"set-default": "LoaderEntryDefault", "set-oneshot": "LoaderEntryOneShot"}[verb], entry)

    def boot(self):
        self.run("bootctl", "set-oneshot", "")


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = BootFiles(tmp_path)
    for kernel in (RUNNING, NEW):
        node.kernel(kernel, DRIVER)
    monkeypatch.setattr(boot_loader, "_PIN", tmp_path / "pin")
    return node


@pytest.fixture(params=[RedHatsGrub, SystemdBoot])
def loader(request, node, monkeypatch):
    loader = request.param(node)
    monkeypatch.setattr(boot_loader, "run", loader.run)
    return loader


def choice(node, can_boot_once=True):
    found = kernels(node.paths)
    found["boot_loader"]["can_boot_once"] = can_boot_once
    return boot_loader.BootChoice(lambda: kernels(node.paths), found)


def next_two_boots(node, loader):
    first = kernels(node.paths)["next_kernel"]
    loader.boot()
    return first, kernels(node.paths)["next_kernel"]


def test_a_kernel_is_tried_once_and_then_kept(node, loader):
    choice(node).try_kernel(NEW, RUNNING)
    assert next_two_boots(node, loader) == (NEW, RUNNING)
    choice(node).make_default(NEW)
    assert next_two_boots(node, loader) == (NEW, NEW)


def test_a_rollback_before_the_reboot_calls_the_trial_off(node, loader):
    choice(node).try_kernel(NEW, RUNNING)
    choice(node).make_default(RUNNING)
    assert next_two_boots(node, loader) == (RUNNING, RUNNING)
    assert boot_loader.pin() == {"kernel": RUNNING, "beside": [RUNNING, NEW]}


def test_a_loader_that_would_never_forget_the_trial_gets_a_default(node, loader):
    choice(node, can_boot_once=False).try_kernel(NEW, RUNNING)
    assert next_two_boots(node, loader) == (NEW, NEW)


def test_a_command_that_has_no_effect_is_noticed(node, loader, monkeypatch):
    monkeypatch.setattr(boot_loader, "run", lambda *_: "")
    with pytest.raises(StepError, match=f"told to boot kernel {RUNNING}, and would boot {NEW}"):
        choice(node).try_kernel(NEW, RUNNING)
