"""Choosing the kernel that boots: once, or by default. The package reads the boot menu, and so checks each change."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .programs import StepError, attempt, run
from .state_files import NODE_STATE, read, write

_GRUB_PIN = Path("/etc/default/grub.d/zz-cudafloor.cfg")
_PIN = NODE_STATE / "default-kernel.json"
_NEWEST = "ls /boot/vmlinuz-* | sort -V | tail -n 1"
# A site whose default is the menu's first line expects a later kernel to become the default by itself.
_GRUB_PIN_TEXT = """\
# cudafloor.fleet keeps this kernel as the default. Delete this file and run update-grub to end that.
if [ -e {image} ] && {{ [ "${{GRUB_DEFAULT:-0}}" != 0 ] || [ "$({newest})" = {latest} ]; }}; then
    GRUB_DEFAULT={entry}
fi
"""


def pin() -> dict[str, Any] | None:
    """Return the kernel that a rollout has made the default, and those that were installed then."""
    recorded: dict[str, Any] | None = read(_PIN)
    return recorded


def can_boot_once(loader: str) -> bool:
    """GRUB forgets an entry that it was to boot once only if it can write grubenv. grub-reboot tests the same."""
    if loader == "systemd-boot":
        return True
    layers, system = (
        attempt(f"{loader}-probe", f"--target={each}", f"/boot/{loader}/grubenv") for each in ("abstraction", "fs")
    )
    if layers.returncode or system.returncode:
        return False
    return not {*layers.stdout.split(), system.stdout.strip()} & {"lvm", "diskfilter", "cryptodisk", "btrfs", "zfs"}


class BootChoice:
    """Each method is safe to repeat."""

    def __init__(self, hardware: Callable[[], dict[str, Any]], found: dict[str, Any]) -> None:
        """`hardware` returns the node's hardware as it is then, and `found` is what it has just returned."""
        self._read, self._found = hardware, found
        if not self._found["boot_loader"]:
            raise StepError("its boot loader is not one in which a kernel can be chosen")
        self._loader = self._found["boot_loader"]["name"]

    def try_kernel(self, kernel: str, fallback: str) -> None:
        """Boot it next, and the fallback after that. A loader that cannot do so gets it as its default."""
        if not self._found["boot_loader"]["can_boot_once"]:
            self.make_default(kernel)
            return
        self.make_default(fallback)
        once = ("bootctl", "set-oneshot") if self._loader == "systemd-boot" else (f"{self._loader}-reboot",)
        run(*once, self._entry(kernel))
        self._check(kernel)

    def make_default(self, kernel: str) -> None:
        """The newest kernel is left to the site's own setting, if that chooses it."""
        entry = self._entry(kernel)
        if self._loader == "systemd-boot":
            run("bootctl", "set-oneshot", "")
        else:
            run(f"{self._loader}-editenv", "-", "unset", "next_entry")
        if kernel == self._found["kernels"][-1]:
            self._unpin()
        if pin() or self._read()["next_kernel"] != kernel:
            self._pin(kernel, entry)
            self._check(kernel)

    def _entry(self, kernel: str) -> str:
        entry: str | None = self._found["boot_loader"]["entries"].get(kernel)
        if not entry:
            raise StepError(f"its boot menu has no entry for kernel {kernel}")
        return entry

    def _check(self, kernel: str) -> None:
        following = self._read()["next_kernel"]
        if following != kernel:
            raise StepError(f"its boot loader was told to boot kernel {kernel}, and would boot {following}")

    def _pin(self, kernel: str, entry: str) -> None:
        write(_PIN, {"kernel": kernel, "beside": self._found["kernels"]})
        if self._loader == "systemd-boot":
            run("bootctl", "set-default", entry)
            return
        run(f"{self._loader}-set-default", entry)
        # Debian's GRUB reads that only with GRUB_DEFAULT=saved.
        if self._loader == "grub" and (_GRUB_PIN.exists() or self._read()["next_kernel"] != kernel):
            values = {"image": f"/boot/vmlinuz-{kernel}", "latest": run("sh", "-c", _NEWEST).strip(), "entry": entry}
            quoted = {key: shlex.quote(each) for key, each in values.items()}
            _GRUB_PIN.parent.mkdir(exist_ok=True)
            _GRUB_PIN.write_text(_GRUB_PIN_TEXT.format(newest=_NEWEST, **quoted))
            run("update-grub")

    def _unpin(self) -> None:
        if _GRUB_PIN.exists():
            _GRUB_PIN.unlink()
            run("update-grub")
        elif self._loader == "systemd-boot" and pin():
            run("bootctl", "set-default", "")
        _PIN.unlink(missing_ok=True)
