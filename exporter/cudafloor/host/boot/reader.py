"""Caches the answer about the next boot, and decides when to read it again."""

from __future__ import annotations

import math
import threading

from cudafloor.bundle.errors import Unreadable
from cudafloor.bundle.files.index import FactCache
from cudafloor.facts.next_boot import NextBoot
from cudafloor.host.boot.files import WatchedFiles
from cudafloor.host.boot.mounts import boot_mounts
from cudafloor.host.boot.next_kernel import next_boot
from cudafloor.system.clock import Clock
from cudafloor.system.paths import Paths, read_text

_CHECK_SECONDS = 60
_FOLLOW_UP_SECONDS = 600  # for the rest of a package transaction, which an automount may hide
_REREAD_SECONDS = 24 * 3600
_AUTOMOUNT_IDLE_SECONDS = 180  # systemd unmounts the EFI partition after 120
_FIRST_WAIT_SECONDS = 10
_WAIT_SECONDS = 1
_MAX_CACHED_FILES = 8


class NextBootReader:
    """The next boot, read again when a file that it came from has changed.

    Reading has a thread of its own: an automount can hang, and a large module takes seconds to decompress.
    """

    def __init__(self, paths: Paths, clock: Clock | None = None) -> None:
        self._paths = paths
        self._clock = clock or Clock()
        self._cache: FactCache = {}
        self._answer: NextBoot | None = None
        self._watched: tuple[WatchedFiles, ...] = ()
        self._thread: threading.Thread | None = None
        self._check_at = self._reread_at = self._read_at = -math.inf

    def read(self) -> NextBoot | None:
        """None where it does not apply or is not known. A slow reading's answer comes with a later call."""
        now = self._clock.now()
        if now < self._check_at:
            return self._answer
        if self._thread and self._thread.is_alive():  # stuck, and the answer before it may be out of date
            return None
        self._check_at = now + _CHECK_SECONDS
        has_changed = any(files.has_changed() for files in self._watched) or self._is_automount_in_use(now)
        if has_changed or now >= self._reread_at:
            self._read_at = now
            self._reread_at = now + (_FOLLOW_UP_SECONDS if has_changed else _REREAD_SECONDS)
            wait = _WAIT_SECONDS if self._thread else _FIRST_WAIT_SECONDS
            self._thread = threading.Thread(target=self._reread, name="next-boot", daemon=True)
            self._thread.start()
            self._thread.join(wait)
        return self._answer

    def _is_automount_in_use(self, now: float) -> bool:
        """Whoever changes a file there has to mount it, and mountinfo shows that without touching it."""
        points = {point for files in self._watched for point in files.automounts_used}
        if not points or now < self._read_at + _AUTOMOUNT_IDLE_SECONDS:
            return False
        types = boot_mounts(self._paths.procfs).types
        return any(types.get(point) != "autofs" for point in points)

    def _reread(self) -> None:
        if len(self._cache) > _MAX_CACHED_FILES:
            self._cache.clear()
        running = read_text(f"{self._paths.procfs}/sys/kernel/osrelease")
        mounts = boot_mounts(self._paths.procfs)
        files = WatchedFiles(self._paths.rootfs, mounts.automounts, self._cache)
        sysfs = WatchedFiles(self._paths.sysfs)
        try:
            self._answer = next_boot(running, files, sysfs, mounts) if running else None
        except (OSError, Unreadable):
            self._answer = None
            self._reread_at = self._read_at + _FOLLOW_UP_SECONDS
        finally:
            files.close()
            sysfs.close()
            self._watched = (files, sysfs)
