"""The driver's module for the kernel that boots next. The package's own code says which that is, and what it has."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .programs import StepError, attempt, run

_SECURE_BOOT = Path("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
_DKMS_SETTINGS = Path("/etc/dkms/framework.conf")
_DKMS_KEYS = (Path("/var/lib/shim-signed/mok/MOK.der"), Path("/var/lib/dkms/mok.pub"))
# mokutil's exit status says nothing useful, and it prints the last of these on standard error.
_TRUSTED = re.compile(r"is already (enrolled|in db|in the built-in trusted keyring)")


def boot_id() -> str | None:
    path = Path("/proc/sys/kernel/random/boot_id")
    return path.read_text().strip() if path.exists() else None


def _has_headers(kernel: str) -> bool:
    return Path("/lib/modules", kernel, "build/Makefile").exists()


def check_can_build(kernel: str) -> None:
    if not _has_headers(kernel):
        raise StepError(f"the headers of kernel {kernel}, which boots next, are not installed")
    if _SECURE_BOOT.exists() and _SECURE_BOOT.read_bytes()[-1:] == b"\x01" and not is_key_trusted(kernel):
        raise StepError("Secure Boot is on, and mokutil does not show DKMS's signing key as enrolled")


def is_key_trusted(kernel: str) -> bool:
    key = _signing_key(kernel)
    answer = attempt("mokutil", "--test-key", str(key)) if key else None
    return bool(answer and _TRUSTED.search(answer.stdout + answer.stderr))


def _signing_key(kernel: str) -> Path | None:
    """The site's own, if DKMS's settings name one."""
    files = (_DKMS_SETTINGS, *sorted(_DKMS_SETTINGS.with_suffix(".conf.d").glob("*.conf")))
    settings = "\n".join(file.read_text(errors="replace") for file in files if file.is_file())
    named = re.findall(r"""(?m)^\s*mok_certificate=["']?([^"'\s]+)""", settings)
    if named:
        return Path(re.sub(r"\$\{?kernelver\}?", kernel, named[-1]))
    return next((key for key in _DKMS_KEYS if key.exists()), None)


def build_module(kernel: str, version: str) -> None:
    """A package's own scripts may build only for the running kernel, as NVIDIA's rpms do."""
    source = min(Path("/usr/src").glob(f"*nvidia*-{version}/dkms.conf"), default=None)
    if source:
        name = source.parent.name[: -len(version) - 1]
        run("dkms", "install", "--force", "-m", name, "-v", version, "-k", kernel)


def has_module(hardware: Mapping[str, Any], kernel: str, version: str) -> bool:
    return bool(hardware["modules"].get(kernel) == version)


def check_module(hardware: Mapping[str, Any], kernel: str, version: str) -> None:
    if not has_module(hardware, kernel, version):
        found = hardware["modules"].get(kernel)
        has = f"has module {found}" if found else "has no NVIDIA module"
        raise StepError(f"after installing {version}, kernel {kernel}, which boots next, {has}")


def can_return_to(hardware: Mapping[str, Any], kernel: str, version: str, can_build: bool) -> bool:
    """Return whether a rollback could boot that kernel, with a module of that driver."""
    loader = hardware["boot_loader"]
    is_usable = _has_headers(kernel) if can_build else has_module(hardware, kernel, version)
    return bool(loader and kernel in loader["entries"] and is_usable)


def check_layout(hardware: Mapping[str, Any], kernel: str, version: str, can_build: bool) -> None:
    """If the present driver's module is not found, the check after the install would fail, and the rollback's too.

    `kernel` is the one that a rollback would boot.
    """
    if version not in hardware["modules"].values():
        kernels = " or ".join(hardware["modules"])
        raise StepError(
            f"the module of its driver {version} is not found for kernel {kernels}, so no new one could be checked"
        )
    if not can_build and not has_module(hardware, kernel, version):
        raise StepError(
            f"there would be no way back: kernel {kernel}, which boots next, has no module of its"
            f" driver {version}. Install that module, or make the running kernel the default"
        )
