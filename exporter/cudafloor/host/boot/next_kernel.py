"""One reading of the next boot: whether it can be judged, which kernel it is, and what that kernel has."""

from __future__ import annotations

from cudafloor.facts.next_boot import ModuleState, NextBoot
from cudafloor.host.boot.builders import builder_at_boot
from cudafloor.host.boot.entries import BootMenu
from cudafloor.host.boot.files import WatchedFiles
from cudafloor.host.boot.grub import grub_menus
from cudafloor.host.boot.modinfo import module_version
from cudafloor.host.boot.modules import ModuleFiles, module_files, renamed_modules
from cudafloor.host.boot.mounts import BOOT_PARTITIONS, BootMounts
from cudafloor.host.boot.systemd_boot import loader_variable, systemd_boot_menus
from cudafloor.host.driver import OPERATOR_ROOT
from cudafloor.inputs.text import printable


def next_boot(running: str, files: WatchedFiles, sysfs: WatchedFiles, mounts: BootMounts) -> NextBoot | None:
    """Known only where these same files explain how the running kernel booted and got its module."""
    if not mounts.root_is_on_disk or _has_operators_driver(files):
        return None
    renamed = renamed_modules(files)
    current = module_files(files, running, renamed)
    if not current or not current.driver:
        return None
    menu = menu_in_use(running, files, sysfs, mounts)
    kernel = menu.default if menu else None
    if not kernel:
        return None
    modules = current if kernel == running else module_files(files, kernel, renamed)
    if not modules:
        return None
    has_headers = files.exists(f"/lib/modules/{kernel}/build")
    builder, builder_version = builder_at_boot(files) if has_headers else (None, None)
    return NextBoot(
        kernel=printable(kernel),
        is_running=kernel == running,
        module=_state(files, modules, needs_uvm=current.uvm is not None),
        module_version=files.facts(modules.driver, module_version) if modules.driver else None,
        has_headers=has_headers,
        builder=builder,
        builder_version=builder_version,
    )


def menu_in_use(running: str, files: WatchedFiles, sysfs: WatchedFiles, mounts: BootMounts) -> BootMenu | None:
    """Return a menu that could have booted the running kernel, if all such agree on their default."""
    menus = [menu for menu in _menus(files, sysfs, mounts) if running in menu.kernels]
    return menus[0] if len({menu.default for menu in menus}) == 1 else None


def _has_operators_driver(files: WatchedFiles) -> bool:
    """Then a module on the host is left over. With the host's own driver, that directory is empty or a link to /."""
    return (files.real_path(f"{OPERATOR_ROOT}/usr") or "").startswith(OPERATOR_ROOT)


def _menus(files: WatchedFiles, sysfs: WatchedFiles, mounts: BootMounts) -> list[BootMenu]:
    """A loader that was replaced leaves its files behind, so the one that booted us is asked first."""
    loader = loader_variable(sysfs, "LoaderInfo")
    if loader.startswith("systemd-boot"):
        return systemd_boot_menus(files, sysfs, mounts)
    if loader:
        return grub_menus(files) if loader.startswith("GRUB") else []
    if menus := grub_menus(files):
        return menus
    has_settings = any(files.exists(f"{point}/loader/loader.conf") for point in BOOT_PARTITIONS)
    return systemd_boot_menus(files, sysfs, mounts) if has_settings else []  # a kernel without EFI variables


def _state(files: WatchedFiles, modules: ModuleFiles, needs_uvm: bool) -> ModuleState:
    """A vGPU host's driver has no uvm module under any kernel."""
    if not modules.driver:
        return ModuleState.ABSENT
    if not all(files.exists(path) for path in modules if path):
        return ModuleState.DANGLING
    return ModuleState.NO_UVM if needs_uvm and not modules.uvm else ModuleState.PRESENT
