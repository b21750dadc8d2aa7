"""The driver version that a kernel module states in its .modinfo section."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import BinaryIO

from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.elf import Elf, is_elf
from cudafloor.facts.versions import DriverVersion

_CHUNK_BYTES = 1 << 16
_OVERLAP_BYTES = 64
_MAX_UNPACKED_BYTES = 1 << 30
_VERSION = re.compile(rb"version=(?<![a-z_]version=)(\d{3,4}(?:\.\d{1,4}){1,2})\0")  # not srcversion or rhelversion


def module_version(blob: Blob) -> DriverVersion | None:
    if is_elf(blob):
        elf = Elf(blob)
        section = elf.section(".modinfo")
        return _version_in(elf.contents(section)) if section else None
    with open(blob.descriptor, "rb", closefd=False) as stream:
        return _version_in_compressed(blob.head(4), stream)


def _version_in_compressed(magic: bytes, stream: BinaryIO) -> DriverVersion | None:
    """Each library is imported only on a node that needs it."""
    if magic == b"\xfd7zX":
        try:
            import lzma
        except ImportError:  # a Python that was built without it
            return None
        return _search(lzma.LZMAFile(stream).read, lzma.LZMAError, EOFError)
    if magic == b"\x28\xb5\x2f\xfd":
        import zstandard

        reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        return _search(reader.read, zstandard.ZstdError)
    if magic.startswith(b"\x1f\x8b"):
        import gzip
        import zlib

        return _search(gzip.GzipFile(fileobj=stream).read, gzip.BadGzipFile, zlib.error, EOFError)
    return None


def _search(read: Callable[[int], bytes], *errors: type[Exception]) -> DriverVersion | None:
    """ELF's section table comes last, so a stream is searched for the field itself."""
    tail = b""
    for _ in range(_MAX_UNPACKED_BYTES // _CHUNK_BYTES):
        try:
            chunk = read(_CHUNK_BYTES)
        except errors:
            return None
        if not chunk:
            break
        if version := _version_in(tail + chunk):
            return version
        tail = chunk[-_OVERLAP_BYTES:]
    return None


def _version_in(data: bytes) -> DriverVersion | None:
    match = _VERSION.search(data)
    return DriverVersion.maybe(match[1].decode()) if match else None
