"""/etc/ld.so.cache, as glibc's sysdeps/generic/dl-cache.h lays it out."""

from __future__ import annotations

import os
import struct

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob

_MAGIC = b"glibc-ld.so.cache1.1"
_HEADER = struct.Struct("<20xI24x")
_ENTRY = struct.Struct("<iII12x")  # flags, name, path
_64_BIT = (0x0300, 0x0500, 0x0A00)  # x86-64, PowerPC, AArch64
_MAX_ENTRIES = 50_000


def ld_cache(blob: Blob) -> dict[str, str]:
    """Each library's name, and the path that the loader takes for it."""
    data = blob.whole()
    start = data.find(_MAGIC)  # an older table may come first
    if start < 0 or len(data) < start + _HEADER.size:
        raise Malformed("not a loader cache")
    data = data[start:]
    (count,) = _HEADER.unpack_from(data)
    table = data[_HEADER.size : _HEADER.size + count * _ENTRY.size]
    if count > _MAX_ENTRIES or len(table) != count * _ENTRY.size:
        raise Malformed("the loader cache is cut short")

    def text(offset: int) -> str:
        return os.fsdecode(data[offset : offset + 512].partition(b"\0")[0])

    paths: dict[str, str] = {}
    for flags, name, path in _ENTRY.iter_unpack(table):
        if flags & 0xFF00 in _64_BIT:
            paths.setdefault(text(name), text(path))
    return paths
