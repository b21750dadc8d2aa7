"""The dynamic symbols that a library needs of CUDA or of a framework, and those that it defines.

A definition is kept only as its hash, which `.gnu.hash` already holds. So the 70,000 names of libtorch_cpu are never
read, and an image's files need not be kept. The format: https://flapenguin.me/elf-dt-gnu-hash
"""

from __future__ import annotations

import array
import functools
import re
import struct
from collections.abc import Iterator

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.cuda_use import LIBRARY_PREFIXES
from cudafloor.bundle.parsers.elf import Elf, ElfSection
from cudafloor.bundle.parsers.linkage import DT_NEEDED, DT_SONAME, MAX_SYMBOL_BYTES
from cudafloor.knowledge.tables import builtin_tables

_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section
_HASH_HEADER = struct.Struct("<III4x")  # buckets, index of the first hashed symbol, words of the Bloom filter
_GLOBAL = 1
_MAX_UNHASHED = 100_000
_MAX_HASH_BYTES = 8 << 20
_MAX_PLACEHOLDER_BYTES = 1024
_NAME = re.compile(rb"[\w.$]{1,2000}(?=\0)")


class Definitions:
    """The symbols that one library defines. About one name in 30,000 is wrongly found in the largest."""

    def __init__(self, hashes: bytes) -> None:
        self._hashes = frozenset(array.array("I", hashes))

    def __contains__(self, name_hash: int) -> bool:
        """The table uses the lowest bit to end a chain."""
        return name_hash in self._hashes or name_hash ^ 1 in self._hashes


def gnu_hash(name: str) -> int:
    value = 5381
    for byte in name.encode():
        value = value * 33 + byte
    return value & 0xFFFFFFFF


def defined_symbols(blob: Blob) -> bytes | None:
    """Return the input of `Definitions`. None for a library that has no table, or nothing to do with CUDA."""
    elf = Elf(blob)
    if not _is_related(elf) or _is_placeholder(elf):
        return None
    if table := elf.section(".gnu.hash"):
        data = elf.contents(table, _MAX_HASH_BYTES)
        buckets, _, bloom_words = _hash_header(blob, table)
        chains = data[_HASH_HEADER.size + 8 * bloom_words + 4 * buckets :]
        return chains[: len(chains) - len(chains) % 4]
    names = [gnu_hash(name) for name in _unhashed(blob, elf, (b"",), defined=True)]
    return array.array("I", names).tobytes() if names else None


def cuda_symbols(blob: Blob) -> tuple[str, ...]:
    """Return the names that it needs and that could be a CUDA library's."""
    return _needed(blob, _prefixes(of_frameworks=False))


def framework_symbols(blob: Blob) -> tuple[str, ...]:
    """Return the names that it needs and that could be a framework's."""
    return _needed(blob, _prefixes(of_frameworks=True))


def _needed(blob: Blob, prefixes: tuple[bytes, ...]) -> tuple[str, ...]:
    elf = Elf(blob)
    return tuple(_unhashed(blob, elf, prefixes, defined=False)) if _is_related(elf) else ()


@functools.cache
def _prefixes(of_frameworks: bool) -> tuple[bytes, ...]:
    tables = builtin_tables()
    rows = tables.packages if of_frameworks else tables.libraries
    return tuple(prefix.encode() for row in rows for prefix in row.symbols)


def _is_related(elf: Elf) -> bool:
    return any(name.startswith(LIBRARY_PREFIXES) for _, name in elf.dynamic_strings(DT_NEEDED, DT_SONAME))


def _is_placeholder(elf: Elf) -> bool:
    """A library that names none of the interface is no release of it, and says nothing of what gets loaded."""
    strings = elf.section(".dynstr")
    if not strings or strings.size > _MAX_PLACEHOLDER_BYTES:
        return False
    prefixes = _prefixes(of_frameworks=True) + _prefixes(of_frameworks=False)
    return not any(name.startswith(prefixes) for name in elf.contents(strings, _MAX_PLACEHOLDER_BYTES).split(b"\0"))


def _hash_header(blob: Blob, table: ElfSection) -> tuple[int, int, int]:
    buckets, first_hashed, bloom_words = _HASH_HEADER.unpack(blob.read(table.offset, _HASH_HEADER.size))
    return buckets, first_hashed, bloom_words


def _unhashed(blob: Blob, elf: Elf, prefixes: tuple[bytes, ...], defined: bool) -> Iterator[str]:
    """Yield names from before the hashed symbols, where the undefined ones are. A weak one need not be found."""
    symbols, strings, table = elf.section(".dynsym"), elf.section(".dynstr"), elf.section(".gnu.hash")
    if not symbols or not strings:
        return
    count = symbols.size // _SYMBOL.size
    if table and (first_hashed := _hash_header(blob, table)[1]) > 1:  # 1 also stands for a table with no symbols
        count = min(count, first_hashed)
    if count > _MAX_UNHASHED:
        raise Malformed("it has implausibly many symbols")
    text = elf.contents(strings, MAX_SYMBOL_BYTES)
    for at, kind, section in _SYMBOL.iter_unpack(blob.read(symbols.offset, count * _SYMBOL.size)):
        is_wanted = section != 0 if defined else section == 0 and kind >> 4 == _GLOBAL
        if is_wanted and text.startswith(prefixes, at) and (name := _NAME.match(text, at)):
            yield name[0].decode()
