"""What the dynamic loader needs to know of a program or library."""

from __future__ import annotations

import re
from typing import NamedTuple

from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.elf import Elf
from cudafloor.facts.versions import CudaVersion

DT_NEEDED, DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 14, 15, 29
_NVJITLINK_SYMBOL = re.compile(rb"__nvJitLink[A-Za-z]{1,40}_(\d{2})_(\d{1,2})\0")
MAX_SYMBOL_BYTES = 32 << 20


class Linkage(NamedTuple):
    needed: tuple[str, ...]
    rpath: str
    runpath: str
    nvjitlink: CudaVersion | None
    """The highest version among its nvJitLink symbols: what it calls, or what nvJitLink itself has."""
    architecture: str | None = None


def linkage(blob: Blob) -> Linkage:
    elf = Elf(blob)
    entries = elf.dynamic_strings(DT_NEEDED, DT_SONAME, _DT_RPATH, _DT_RUNPATH)
    versions = []
    strings = elf.section(".dynstr")
    if strings and any(text.startswith("libnvJitLink") for _, text in entries):
        suffixes = set(_NVJITLINK_SYMBOL.findall(elf.contents(strings, MAX_SYMBOL_BYTES)))
        versions = [CudaVersion.maybe(f"{major.decode()}.{minor.decode()}") for major, minor in suffixes]
    return Linkage(
        needed=tuple(text for tag, text in entries if tag == DT_NEEDED),
        rpath=dict(entries).get(_DT_RPATH, ""),
        runpath=dict(entries).get(_DT_RUNPATH, ""),
        nvjitlink=max(filter(None, versions), default=None),
        architecture=elf.architecture,
    )
