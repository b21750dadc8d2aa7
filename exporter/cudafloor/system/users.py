"""Users' names, from the host's own file: asking NSS could wait on a directory server."""

from __future__ import annotations

import os
import re

from cudafloor.system.paths import read_bytes


def under_user(rootfs: str, uid: int, name: str) -> str:
    """`user/name`, or `name` alone for root. A user whom the file does not list goes by number."""
    if uid == 0:
        return name
    passwd = read_bytes(os.path.join(rootfs, "etc/passwd")) or b""
    match = re.search(rb"(?m)^([^:\n]+):[^:\n]*:%d:" % uid, passwd)
    return f"{os.fsdecode(match[1]) if match else uid}/{name}"
