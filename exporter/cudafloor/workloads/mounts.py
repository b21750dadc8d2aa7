"""The layers behind an overlay mount, from mountinfo: proc_pid_mountinfo(5)."""

from __future__ import annotations

import os
import posixpath
import re

from cudafloor.system.paths import read_bytes
from cudafloor.workloads.sighting import Layers

_MAX_MOUNTINFO_BYTES = 32 << 20


def overlay_at(mountinfo: str, mount_point: str, host: str) -> Layers | None:
    data = read_bytes(mountinfo, _MAX_MOUNTINFO_BYTES) or b""
    at = data.rfind(b" %s " % os.fsencode(mount_point.replace(" ", r"\040")))
    line = os.fsdecode(data[at:].partition(b"\n")[0]) if at >= 0 else ""
    kind, _, options = [*line.partition(" - ")[2].split(" ", 2), "", ""][:3]
    if kind != "overlay":
        return None
    pairs = [option.partition("=")[::2] for option in options.split(",")]
    upper = [_unescaped(value) for key, value in pairs if key == "upperdir"]
    lower = [_unescaped(path) for key, value in pairs if key in ("lowerdir", "lowerdir+") for path in value.split(":")]
    # To fit many layers in one page, runtimes mount from the snapshots' folder with relative paths.
    base = posixpath.dirname(posixpath.dirname(upper[0])) if upper else "/"
    return Layers(host, tuple(upper), tuple(posixpath.join(base, path) for path in lower if path))


def _unescaped(text: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), text)
