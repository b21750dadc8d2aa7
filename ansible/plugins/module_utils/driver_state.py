"""The driver as the node has it now, and what must be the same after a change."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .packages.package_manager import PackageManager
from .programs import StepError, attempt, run

_COMPANIONS = ("nvidia_peermem", "nv_peer_mem", "nvidia_fs", "gdrdrv")
_SERVICES = ("nvidia-fabricmanager", "nvidia-imex", "nvidia-persistenced")
_OPERATORS_ROOT = Path("/run/nvidia/driver")
_SMI_SECONDS = 120


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def loaded_version() -> str | None:
    return _text(Path("/sys/module/nvidia/version")) or None


def has_nvidia_device() -> bool:
    return any(_text(vendor) == "0x10de" for vendor in Path("/sys/bus/pci/devices").glob("*/vendor"))


def library() -> str | None:
    """The real path of NVML. The 64-bit one is listed first."""
    found = re.search(r"libnvidia-ml\.so\.1 .*=> (\S+)", run("ldconfig", "-p"))
    return os.path.realpath(found[1]) if found else None


def foreign_driver(manager: PackageManager | None) -> str | None:
    """Why this node's driver is not ours to change."""
    if Path("/etc/dgx-release").exists():
        return "it runs DGX OS, which has its own upgrade procedure"
    # Where the host has the driver, the Operator's toolkit makes that directory a link to /.
    if (_OPERATORS_ROOT / "usr").exists() and not (_OPERATORS_ROOT / "usr").samefile("/usr"):
        return "its driver belongs to the GPU Operator"
    if Path("/usr/bin/nvidia-uninstall").exists() or Path("/var/lib/nvidia/log").exists():
        return "its driver was installed from a runfile"
    path = library()
    if manager and path and os.path.exists(path) and not manager.owner(path):
        return f"no package owns {path}, so its driver was installed from a runfile or by hand"
    return None


def mig_layout(listing: str) -> list[str]:
    """From `nvidia-smi -L`, without the UUIDs, which a new driver may change."""
    layout, gpu = [], ""
    for kind, name in re.findall(r"(?m)^\s*(GPU|MIG) ([^\s:]+)", listing):
        if kind == "GPU":
            gpu = name
        else:
            layout.append(f"{name} on GPU {gpu}")
    return sorted(layout)


def mig_instances() -> list[str] | None:
    """Return None where they cannot be listed."""
    smi = attempt("nvidia-smi", "-L", seconds=_SMI_SECONDS)
    return None if smi.returncode else mig_layout(smi.stdout)


def traits(needs_fabric_manager: bool = False) -> dict[str, Any]:
    enabled = [unit for unit in _SERVICES if any(Path("/etc/systemd/system").glob(f"*.wants/{unit}.service"))]
    return {
        "modules": [name for name in _COMPANIONS if Path("/sys/module", name).exists()],
        "mig": mig_instances(),
        "services": sorted({*enabled, *(_SERVICES[:1] if needs_fabric_manager else ())}),
    }


def enable_services(units: Iterable[str]) -> None:
    """Swapping one package for another can leave its service disabled. One that is absent or masked is passed over."""
    for unit in units:
        listed = run(
            "systemctl", "list-unit-files", "--no-legend", f"{unit.replace('.service', '')}.service", not_found=1
        )
        if listed.split()[1:2] == ["disabled"]:
            run("systemctl", "enable", unit)


def load_modules(before: dict[str, Any]) -> None:
    """If one does not load, a service may yet load it, and `check_traits` names it otherwise."""
    for name in before["modules"]:
        attempt("modprobe", name)


def check_traits(before: dict[str, Any], seconds: float) -> None:
    """Waits, since a service of the site's may still be making the MIG instances."""
    deadline = time.monotonic() + seconds
    while True:
        now = traits()
        problems = [
            f"the module {name} is no longer loaded" for name in before["modules"] if name not in now["modules"]
        ]
        if before["mig"] is not None and now["mig"] != before["mig"]:
            was, became = (", ".join(layout or ["empty"]) for layout in (before["mig"], now["mig"]))
            problems.append(f"the MIG layout was {was}, and is {'not known' if now['mig'] is None else became}")
        if not problems:
            return
        if time.monotonic() > deadline:
            raise StepError("; ".join(problems))
        time.sleep(1)
