"""What a runtime would start from an image's config."""

from __future__ import annotations

import os
import re

from cudafloor.bundle.files.index import Index
from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.program import Program, kept_variables
from cudafloor.image.sources.documents import Process

_MAX_ARGUMENTS = 64
_MAX_PASSWD_BYTES = 1 << 20


def launch_of(process: Process, index: Index) -> Program:
    arguments = (*(process.entrypoint or ()), *(process.cmd or ()))[:_MAX_ARGUMENTS]
    launch = Program(arguments, kept_variables(process.env or ()), process.working_dir or "/")
    if launch.get("HOME"):
        return launch
    # runc sets it, and `pip install --user` has put packages there.
    user = (process.user or "").partition(":")[0] or "0"
    home = (index.facts("/etc/passwd", accounts) or {}).get(user, "/")
    return launch._replace(variables=kept_variables((*(process.env or ()), f"HOME={home}")))


def accounts(blob: Blob) -> dict[str, str]:
    """Each home folder of /etc/passwd, by its user's name and by number."""
    rows = re.findall(rb"(?m)^([^:\n]+):[^:\n]*:(\d+):[^:\n]*:[^:\n]*:([^:\n]*)", blob.head(_MAX_PASSWD_BYTES))
    return {os.fsdecode(key): os.fsdecode(home) for name, number, home in reversed(rows) for key in (name, number)}
