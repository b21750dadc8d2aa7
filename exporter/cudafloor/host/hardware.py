"""A node's hardware and kernels, for the Ansible collection. It runs this there, to agree with the exporter."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from contextlib import closing, suppress

from msgspec.structs import replace

from cudafloor.facts.host import Host
from cudafloor.host.boot.entries import release_of, version_key
from cudafloor.host.boot.files import WatchedFiles
from cudafloor.host.boot.modinfo import module_version
from cudafloor.host.boot.modules import ModuleFiles, module_files, renamed_modules
from cudafloor.host.boot.mounts import boot_mounts
from cudafloor.host.boot.next_kernel import menu_in_use
from cudafloor.host.driver import loaded_module
from cudafloor.host.fabric import FabricReader
from cudafloor.host.gpus import GpuLister
from cudafloor.host.pci import BusReader
from cudafloor.knowledge.gpu_models import compute_gpus, with_pci_capabilities
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.system.paths import Paths, read_text


def hardware(paths: Paths) -> dict[str, object]:
    bus = BusReader(paths).read()
    gpus = GpuLister(paths, remembers=False).inventory(bus, None, None).gpus
    has_fabric = bool(FabricReader(paths).read(bus, gpus, None).required)
    return {
        "gpus": _count_compute_gpus(Host(gpus=gpus, gpus_passed_through=len(bus.passed_through)), paths),
        "needs_fabric_manager": has_fabric,
        "needs_subnet_manager": has_fabric and not bus.switches,  # NVLink 5 switches are not on the PCI bus
    }


def _count_compute_gpus(host: Host, paths: Paths) -> int:
    """`install` expects this many, so a display card must not be among them."""
    with suppress(OSError):
        if module := loaded_module(paths):
            host = replace(host, driver=module.version, module_flavor=module.flavor)
    tables = builtin_tables()
    return len(compute_gpus(with_pci_capabilities(host, tables), tables))


def kernels(paths: Paths, booted: str | None = None) -> dict[str, object]:
    """Return the kernels with their modules' versions, the one that boots next, and how to choose another.

    Where no boot menu explains the running kernel, the newest in /boot is taken to be next. `booted` stands in for a
    running kernel that has just been removed.
    """
    running = read_text(f"{paths.procfs}/sys/kernel/osrelease") or ""
    with closing(WatchedFiles(paths.rootfs)) as files, closing(WatchedFiles(paths.sysfs)) as sysfs:
        menu = menu_in_use(booted or running, files, sysfs, boot_mounts(paths.procfs))
        found = {*filter(None, map(release_of, files.names("/boot"))), *(menu.entries if menu else ())}
        installed = sorted(found, key=lambda kernel: version_key(kernel, ""))
        following = (menu and menu.default) or (installed[-1] if installed else running)
        loader = {"name": menu.loader, "entries": dict(menu.entries)} if menu and menu.default and menu.loader else None
        modules = _module_versions(files, running, (following, *installed))
        return {"next_kernel": following, "kernels": installed, "modules": modules, "boot_loader": loader}


def _module_versions(files: WatchedFiles, running: str, others: Iterable[str]) -> dict[str, str | None]:
    renamed = renamed_modules(files)
    found = {kernel: module_files(files, kernel, renamed) for kernel in dict.fromkeys((running, *others))}
    present = found[running]
    return {kernel: _version_of(files, modules, bool(present and present.uvm)) for kernel, modules in found.items()}


def _version_of(files: WatchedFiles, modules: ModuleFiles | None, needs_uvm: bool) -> str | None:
    """Return None also where it lacks the nvidia-uvm that the running kernel has."""
    if not (modules and modules.driver) or (needs_uvm and not (modules.uvm and files.exists(modules.uvm))):
        return None
    version = files.facts(modules.driver, module_version)
    return str(version) if version else None


if __name__ == "__main__":
    print(json.dumps(hardware(Paths()) | kernels(Paths(), next(iter(sys.argv[1:]), None))))
