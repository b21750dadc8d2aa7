"""Whether nvidia-uvm, which CUDA needs and most hosts load on first use, can be set up by whoever needs it.

libcuda loads the module and creates /dev/nvidia-uvm: as root, or through the setuid nvidia-modprobe. So does the
toolkit's legacy hook, as root. Nothing can from inside a container.

Sources: https://github.com/NVIDIA/enroot/issues/106 and https://apptainer.org/docs/user/main/gpu.html
"""

from __future__ import annotations

import contextlib
import os
import re
import stat

from cudafloor.bundle.errors import Unreadable
from cudafloor.facts.host import Host, ToolkitMode, UvmObstacle
from cudafloor.host.boot.files import WatchedFiles
from cudafloor.host.boot.modules import module_files, renamed_modules
from cudafloor.system.clock import uptime_of
from cudafloor.system.paths import Paths, read_text

_BOOT_SECONDS = 300
_PROGRAM_DIRECTORIES = ("/usr/bin", "/usr/local/bin", "/usr/sbin", "/sbin")
_UNPRIVILEGED_RUNTIMES = {
    "enroot": UvmObstacle.ENROOT,
    "apptainer": UvmObstacle.APPTAINER,
    "singularity": UvmObstacle.APPTAINER,
}
# What rootless containers need of the legacy hook.
_NO_CGROUPS = re.compile(r"(?m)^\s*no-cgroups\s*=\s*true")


def uvm_obstacle(paths: Paths, host: Host) -> UvmObstacle | None:
    """Return what keeps nvidia-uvm from being set up. None if it is set up, will be, or that is not known."""
    # A driver container loads its own modules, and a vGPU hypervisor has no CUDA.
    if host.uvm_major is None or host.driver_in_container or paths.driver_root or not host.has_libcuda:
        return None
    has_device = os.path.exists(paths.on_host("/dev/nvidia-uvm"))
    if host.uvm_major and (has_device or not os.path.exists(paths.on_host("/dev/nvidiactl"))):
        return None
    if os.path.exists(f"{paths.sysfs}/module/nvidia_vgpu_vfio"):
        return None
    try:
        with contextlib.closing(WatchedFiles(paths.rootfs)) as files:
            if not host.uvm_major and (obstacle := _for_everybody(paths, files)):
                return obstacle
            uptime = uptime_of(paths.procfs)
            is_booting = uptime is not None and uptime < _BOOT_SECONDS  # a unit may be about to load it
            return None if is_booting else _for_some(paths, files, host)
    except (OSError, Unreadable):
        return None


def _for_everybody(paths: Paths, files: WatchedFiles) -> UvmObstacle | None:
    if read_text(f"{paths.procfs}/sys/kernel/modules_disabled") == "1":
        return UvmObstacle.MODULES_DISABLED
    kernel = read_text(f"{paths.procfs}/sys/kernel/osrelease")
    modules = module_files(files, kernel, renamed_modules(files)) if kernel else None
    return UvmObstacle.NOT_INSTALLED if modules and modules.driver and not modules.uvm else None


def _for_some(paths: Paths, files: WatchedFiles, host: Host) -> UvmObstacle | None:
    for program, obstacle in _UNPRIVILEGED_RUNTIMES.items():
        if _installed(files, program):
            return obstacle
    has_podman, has_hook = _installed(files, "podman"), ToolkitMode.LEGACY in host.toolkit_modes
    if host.cdi_specs and (has_podman or not has_hook):
        return UvmObstacle.CDI
    if has_podman and _NO_CGROUPS.search(files.text("/etc/nvidia-container-runtime/config.toml") or ""):
        return UvmObstacle.ROOTLESS_PODMAN
    if host.container_toolkit or has_hook:
        return None
    if helper := _installed(files, "nvidia-modprobe"):
        return None if os.stat(paths.on_host(helper)).st_mode & stat.S_ISUID else UvmObstacle.NO_SETUID_HELPER
    # A root without modprobe is a container's, and says nothing of what the host has.
    return UvmObstacle.NO_SETUID_HELPER if _installed(files, "modprobe") else None


def _installed(files: WatchedFiles, program: str) -> str | None:
    return next(filter(None, (files.real_path(f"{directory}/{program}") for directory in _PROGRAM_DIRECTORIES)), None)
