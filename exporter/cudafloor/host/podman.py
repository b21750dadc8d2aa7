"""Which CDI specs the host's Podman can use, found without running it."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sqlite3
import urllib.parse
from typing import NamedTuple

from cudafloor.bundle.errors import Unreadable
from cudafloor.host.boot.files import WatchedFiles
from cudafloor.knowledge.tables.packages import is_at_least
from cudafloor.system.paths import Paths, identity_of, names_in, read_bytes

_PACKAGED = "/usr/bin/podman"
_PROGRAMS = ("/usr/local/bin/podman", _PACKAGED, "/run/current-system/sw/bin/podman")
_DPKG = "/var/lib/dpkg/status"
_RPM = "/var/lib/rpm/rpmdb.sqlite"
_CONFIGS = ("/usr/share/containers/containers.conf", "/etc/containers/containers.conf")
_MAX_PROGRAM_BYTES = 256 << 20
_MAX_DATABASE_BYTES = 32 << 20
_CHUNK_BYTES, _OVERLAP_BYTES = 1 << 20, 100
_RELEASE = r"(\d{1,4}\.\d{1,4}\.\d{1,4})"
# A Go program keeps the names of its functions, and the CDI library has one for each version of the spec that it reads:
# specs-go/version.go of https://github.com/cncf-tags/container-device-interface. Its early releases have none.
_CDI_FUNCTION = re.compile(rb"container-device-interface/[\w/-]{1,20}\.(?:requiresV(\d)(\d)(\d)|validateVersion)")
_NEWEST_SPEC_OF_EARLY_LIBRARY = "0.5.0"
# For a program that does not show it: https://github.com/NVIDIA/nvidia-container-toolkit/issues/1860
_NEWEST_SPEC_OF_OLD_PODMAN, _OLD_PODMAN_BEFORE = "0.6.0", "5.1"
# https://github.com/containers/podman/issues/26569
_READS_ONLY_ETC = "5.5."


class InstalledPodman(NamedTuple):
    """The Podman that is installed. `None` means "not known"."""

    version: str | None
    newest_spec: str | None
    reads_only_etc: bool

    def reads_version(self, spec_version: str) -> bool:
        return not self.newest_spec or is_at_least(self.newest_spec, spec_version)


def installed_podman(paths: Paths) -> InstalledPodman | None:
    """Return the host's Podman, or None if it has none."""
    try:
        with contextlib.closing(WatchedFiles(paths.rootfs)) as files:
            program = next(filter(None, map(files.real_path, _PROGRAMS)), None)
            if not program:
                return None
            drop_ins = (f"{path}.d/{name}" for path in _CONFIGS for name in files.names(f"{path}.d"))
            configs = "\n".join(files.text(path) or "" for path in (*_CONFIGS, *drop_ins))
            rpm_database = files.real_path(_RPM)
    except (OSError, Unreadable):
        return None
    identities = tuple(identity_of(paths.on_host(path)) for path in (program, _DPKG, rpm_database or _RPM))
    version = _version(paths, program, rpm_database, identities)
    newest_spec = _newest_spec(paths.on_host(program), identities[0])
    if not newest_spec and version and not is_at_least(version, _OLD_PODMAN_BEFORE):
        newest_spec = _NEWEST_SPEC_OF_OLD_PODMAN
    names_run = re.search(r"(?m)^\s*cdi_spec_dirs\s*=[^]]*/run/cdi", configs)
    return InstalledPodman(version, newest_spec, (version or "").startswith(_READS_ONLY_ETC) and not names_run)


@functools.lru_cache(maxsize=1)
def _newest_spec(program: str, _identity: object) -> str | None:
    versions = set()
    with contextlib.suppress(OSError), open(os.open(program, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        for offset in range(0, min(os.fstat(file.fileno()).st_size, _MAX_PROGRAM_BYTES), _CHUNK_BYTES):
            for match in _CDI_FUNCTION.finditer(os.pread(file.fileno(), _CHUNK_BYTES + _OVERLAP_BYTES, offset)):
                versions.add(b".".join(match.groups()).decode() if match[1] else _NEWEST_SPEC_OF_EARLY_LIBRARY)
    return max(versions, default=None)


@functools.lru_cache(maxsize=1)
def _version(paths: Paths, program: str, rpm_database: str | None, _identities: object) -> str | None:
    if program != _PACKAGED:  # Nix has it in the path, and a build of one's own is in no database
        match = re.search(rf"podman-{_RELEASE}", program)
        return match[1] if match else None
    status = os.fsdecode(read_bytes(paths.on_host(_DPKG), _MAX_DATABASE_BYTES) or b"")
    pacman = "\n".join(names_in(paths.on_host("/var/lib/pacman/local")))
    match = (
        re.search(rf"(?m)^Package: podman\n(?:.+\n)*?Version: (?:\d+:)?{_RELEASE}", status)
        or re.search(rf"(?m)^podman-{_RELEASE}", pacman)
        or re.search(rf"podman-{_RELEASE}-[\w.+~]+\.src\.rpm", _rpm_header(paths, rpm_database))
    )
    return match[1] if match else None


def _rpm_header(paths: Paths, database: str | None) -> str:
    if not database:
        return ""
    address = f"file:{urllib.parse.quote(paths.on_host(database))}?immutable=1"  # which takes no lock
    query = "SELECT blob FROM Packages JOIN Name USING (hnum) WHERE key = 'podman'"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
            row = connection.execute(query).fetchone()
    except sqlite3.Error:
        return ""
    return os.fsdecode(row[0]) if row else ""
