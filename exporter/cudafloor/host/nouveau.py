"""Whether a reboot would keep nouveau, the kernel's own driver, off the GPUs."""

from __future__ import annotations

import contextlib
import os
import re

from cudafloor.bundle.errors import Unreadable
from cudafloor.facts.host import Blacklisting
from cudafloor.host.boot.files import WatchedFiles
from cudafloor.host.boot.modules import modprobe_configs
from cudafloor.system.paths import Paths, read_text

_KEEPS_IT_OFF = re.compile(
    r"(?m)^[ \t]*(blacklist[ \t]+nouveau\b|options[ \t]+nouveau[ \t].*\bmodeset=0"
    r"|install[ \t]+nouveau[ \t]+\S*(false|true)\b)"
)
_MAX_STAT_BYTES = 4 << 20


def nouveau_blacklisting(paths: Paths) -> Blacklisting | None:
    """Return when modprobe's config began to blacklist nouveau, or None if that cannot be read."""
    try:
        with contextlib.closing(WatchedFiles(paths.rootfs)) as files:
            configs = [path for path in modprobe_configs(files) if _KEEPS_IT_OFF.search(files.text(path) or "")]
            # A package's file keeps the mtime of its build.
            written = [os.stat(paths.on_host(files.real_path(path) or path)).st_ctime for path in configs]
    except (OSError, Unreadable):
        return None
    if not written:
        return Blacklisting.NEVER
    booted = re.search(r"(?m)^btime (\d+)", read_text(f"{paths.procfs}/stat", _MAX_STAT_BYTES) or "")
    return Blacklisting.BEFORE_BOOT if booted and max(written) < int(booted[1]) else Blacklisting.SINCE_BOOT
