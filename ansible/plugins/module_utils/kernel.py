"""The kernel that will boot next, and whether it can have the driver's module."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .programs import StepError, attempt

_SECURE_BOOT = Path("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
_DKMS_KEYS = (Path("/var/lib/shim-signed/mok/MOK.der"), Path("/var/lib/dkms/mok.pub"))


def boot_id() -> str | None:
    path = Path("/proc/sys/kernel/random/boot_id")
    return path.read_text().strip() if path.exists() else None


def next_kernel() -> str:
    stated = re.search(r"vmlinuz-(\S+)", attempt("grubby", "--default-kernel").stdout)
    if stated:
        return stated[1]
    installed = [path.name[len("vmlinuz-") :] for path in Path("/boot").glob("vmlinuz-*")]
    files = (Path("/etc/default/grub"), *sorted(Path("/etc/default/grub.d").glob("*.cfg")), Path("/boot/grub/grubenv"))
    settings = "\n".join(path.read_text(errors="replace") for path in files if path.is_file())
    return choose_kernel(installed, os.uname().release, settings)


def choose_kernel(installed: Sequence[str], running: str, grub_settings: str) -> str:
    """GRUB boots the newest, unless its default names another. One chosen by its place is taken to be running."""
    values = dict(re.findall(r"""(?m)^(GRUB_DEFAULT|saved_entry)=["']?([^"'\n]*)""", grub_settings))
    default = values.get("GRUB_DEFAULT", "0")
    default = values.get("saved_entry", "0") if default == "saved" else default
    named = [kernel for kernel in installed if kernel in default]
    if named:
        return max(named, key=len)
    if not installed or re.fullmatch(r"[1-9]\d*|.*>\d+", default):
        return running
    return max(installed, key=lambda kernel: [int(number) for number in re.findall(r"\d+", kernel)])


def check_can_build(kernel: str) -> None:
    if not Path("/lib/modules", kernel, "build/Makefile").exists():
        raise StepError(f"the headers of kernel {kernel}, which boots next, are not installed")
    if _SECURE_BOOT.exists() and _SECURE_BOOT.read_bytes()[-1:] == b"\x01":
        key = next((key for key in _DKMS_KEYS if key.exists()), None)
        # mokutil's exit status is 1 for a key that is enrolled.
        if not key or "is already enrolled" not in attempt("mokutil", "--test-key", str(key)).stdout:
            raise StepError("Secure Boot is on, and mokutil does not show DKMS's signing key as enrolled")


def check_module(kernel: str, version: str) -> None:
    names = ("nvidia", "nvidia-current", "nvidia-current-open")  # Debian renames it
    answers = (attempt("modinfo", "-k", kernel, "-F", "version", name).stdout.strip() for name in names)
    found = next(filter(None, answers), None)
    if found != version:
        has = f"has module {found}" if found else "has no NVIDIA module"
        raise StepError(f"after installing {version}, kernel {kernel}, which boots next, {has}")
