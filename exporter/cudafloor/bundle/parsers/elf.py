"""Just enough of 64-bit little-endian ELF: sections by name, and the dynamic table.

https://refspecs.linuxfoundation.org/elf/gabi4+/ch4.eheader.html
"""

from __future__ import annotations

import os
import struct
from typing import NamedTuple

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob

_MAGIC = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<40xQ10xHHH")  # table offset, entry size, entries, index of the names
_SECTION = struct.Struct("<II8xQQQ24x")  # name, type, address, offset, size
_DYNAMIC = struct.Struct("<qQ")
_SHT_NOBITS = 8
_MAX_TABLE_BYTES = 1 << 20
_MAX_STRING_BYTES = 4096
_MAX_STRINGS = 4096
_MACHINE_OFFSET = 18
_ARCHITECTURES = {21: "ppc64le", 62: "amd64", 183: "arm64"}


class ElfSection(NamedTuple):
    address: int
    offset: int
    size: int


def is_elf(blob: Blob) -> bool:
    return blob.head(len(_MAGIC)) == _MAGIC


def has_sections(blob: Blob) -> bool:
    return Elf(blob).has_sections


class Elf:
    def __init__(self, blob: Blob) -> None:
        if not is_elf(blob):
            raise Malformed("not 64-bit little-endian ELF")
        self._blob = blob
        self._sections: dict[bytes, ElfSection] = {}
        offset, entry_size, count, names_index = _HEADER.unpack(blob.read(0, _HEADER.size))
        if count == 0:
            return
        if entry_size != _SECTION.size or names_index >= count:
            raise Malformed("bad section table")
        rows = list(_SECTION.iter_unpack(blob.read(offset, count * entry_size)))
        names = self.contents(ElfSection(*rows[names_index][2:]))
        for name, kind, *place in rows:
            if kind != _SHT_NOBITS:
                self._sections.setdefault(names[name : name + 64].partition(b"\0")[0], ElfSection(*place))

    @property
    def has_sections(self) -> bool:
        return bool(self._sections)

    @property
    def architecture(self) -> str | None:
        return _ARCHITECTURES.get(int.from_bytes(self._blob.read(_MACHINE_OFFSET, 2), "little"))

    def section(self, name: str) -> ElfSection | None:
        return self._sections.get(name.encode())

    def contents(self, section: ElfSection, limit: int = _MAX_TABLE_BYTES) -> bytes:
        if section.size > limit:
            raise Malformed("a section is implausibly large")
        return self._blob.read(section.offset, section.size)

    def dynamic_strings(self, *tags: int) -> list[tuple[int, str]]:
        """The dynamic entries with these tags, whose values are strings, in file order."""
        table, strings = self.section(".dynamic"), self.section(".dynstr")
        if not table or not strings:
            return []
        data = self.contents(table)
        found: list[tuple[int, str]] = []
        for tag, at in _DYNAMIC.iter_unpack(data[: len(data) - len(data) % _DYNAMIC.size]):
            if tag == 0:
                break
            if len(found) >= _MAX_STRINGS:
                raise Malformed("it links implausibly many libraries")
            if tag in tags:
                text = self._blob.read(strings.offset + at, min(strings.size - at, _MAX_STRING_BYTES))
                found.append((tag, os.fsdecode(text.partition(b"\0")[0])))
        return found
