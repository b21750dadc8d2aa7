"""What a runtime would start from an image's config."""

from __future__ import annotations

import os
import re

from cudafloor.bundle.files.index import Index
from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.loader.program import MAX_ARGUMENTS, Program, kept_variables
from cudafloor.bundle.loader.search_path import find_command
from cudafloor.bundle.loader.sys_path import interpreter_of
from cudafloor.image.sources.documents import ImageProcess

_MAX_PASSWD_BYTES = 1 << 20
_WRAPPERS = {"tini", "tini-static", "dumb-init", "catatonit", "nvidia_entrypoint.sh"}


def launch_of(process: ImageProcess, index: Index) -> Program:
    arguments = (*(process.entrypoint or ()), *(process.cmd or ()))[:MAX_ARGUMENTS]
    launch = Program(arguments, kept_variables(process.env or ()), process.working_dir or "/")
    launch = _unwrapped(launch, index)
    if launch.get("HOME"):
        return launch
    # runc sets it, and `pip install --user` has put packages there.
    user = (process.user or "").partition(":")[0] or "0"
    home = (index.facts("/etc/passwd", accounts) or {}).get(user, "/")
    return launch._replace(variables=kept_variables((*(process.env or ()), f"HOME={home}")))


def _unwrapped(launch: Program, index: Index) -> Program:
    """The Python behind an init or a plain `sh -c`, neither of which changes PATH."""
    words = list(launch.arguments)
    while words and (os.path.basename(words[0]) in _WRAPPERS or words[0].startswith("-")):
        del words[0]
    is_shell = len(words) == 3 and os.path.basename(words[0]) in ("sh", "bash") and words[1] == "-c"
    if is_shell and not re.search(r"[;&|`(\n]", words[2]):
        words = words[2].removeprefix("exec ").split()[:MAX_ARGUMENTS]
    command = find_command(index, launch, words[0]) if words else None
    return launch._replace(arguments=tuple(words)) if command and interpreter_of(index, launch, command) else launch


def accounts(blob: Blob) -> dict[str, str]:
    """Each home directory of /etc/passwd, by its user's name and by number."""
    rows = re.findall(rb"(?m)^([^:\n]+):[^:\n]*:(\d+):[^:\n]*:[^:\n]*:([^:\n]*)", blob.head(_MAX_PASSWD_BYTES))
    return {os.fsdecode(key): os.fsdecode(home) for name, number, home in reversed(rows) for key in (name, number)}
