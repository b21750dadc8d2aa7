"""The GPU code in a library's `.nv_fatbin` section, from its headers alone.

NVIDIA does not document this layout. It was measured on wheels built with CUDA 12.4 to 13.4:

    container  u32 magic, u16 version, u16 header size, u64 size of the entries that follow
    entry      0 u16 kind, 4 u32 header size, 8 u64 payload size, 16 u32 compressed size,
               24 u16 minor, 26 u16 major, 28 u32 SM, 40 u64 flags, 56 u64 uncompressed size
"""

from __future__ import annotations

import collections
import functools
import itertools
import operator
import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.elf import Elf, ElfSection, is_elf
from cudafloor.facts.package import Kernels
from cudafloor.facts.versions import CudaVersion, PtxVersion, Target

_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<IHHQ")
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_PTX, _CUBIN = 1, 2
_SUFFIX_A, _SUFFIX_F, _LZ4, _ZSTD = 0x100000, 0x200000, 0x2000, 0x8000
_MAX_HEADERS = 500_000
_MAX_HELD = 10_000  # entries of one container, and of all the shapes
_MAX_PADDING = 4096
_MAX_CUBIN_BYTES = 64 << 20
# An architecture in fewer containers than this is a special kernel, not support for that GPU.
# torch 2.14.1 has sm_103f in 12% of them; onnxruntime-gpu 1.32 has sm_75 in 71%.
_COMMON_SHARE = 0.25
_KIND_OF_CODE = operator.attrgetter("kind", "minor", "major", "sm", "flags")
RELEASE = re.compile(rb"Cuda compilation tools, release (\d{1,2}\.\d{1,2})")


class _Entry(NamedTuple):
    kind: int
    header_size: int
    payload_size: int
    compressed_size: int
    minor: int
    major: int
    sm: int
    flags: int
    uncompressed_size: int
    offset: int

    @property
    def key(self) -> tuple[int, int, int]:
        """The fields that distinguish one GPU target from another."""
        return self.kind, self.sm, self.flags & (_SUFFIX_A | _SUFFIX_F)


def gpu_code(blob: Blob) -> Kernels | None:
    """None for a file with no GPU code. The caller fills in the library's name."""
    if not is_elf(blob):
        return None
    try:
        section = Elf(blob).section(".nv_fatbin")
        return _summary(_shapes(_containers(blob, section))) if section else None
    except Malformed:
        return Kernels(damaged=True)


def built_with(blob: Blob) -> CudaVersion | None:
    """The toolkit that compiled it, which is also its runtime where that is linked statically."""
    section = Elf(blob).section(".nv_fatbin")
    entries = [e for c in itertools.islice(_containers(blob, section), 8) for e in c] if section else []
    cubins = [entry for entry in entries if entry.kind == _CUBIN]
    if cubins:
        cubin = _payload(blob, min(cubins, key=lambda entry: entry.payload_size))
        if match := RELEASE.search(cubin):
            return CudaVersion.maybe(match[1].decode())
        # Cubins of the older ABI have no such note, and hold 12.4 as 124 in e_version.
        number = int.from_bytes(cubin[20:24], "little")
        return CudaVersion(f"{number // 10}.{number % 10}") if 90 <= number < 200 else None
    # PTX alone gives only the CUDA major, which has been the ISA's major plus four since CUDA 10.
    majors = [entry.major for entry in entries if entry.kind == _PTX and entry.major >= 7]
    return CudaVersion.maybe(str(max(majors) + 4)) if majors else None


def _containers(blob: Blob, section: ElfSection) -> Iterator[list[_Entry]]:
    position, end = section.offset, section.offset + section.size
    budget = _MAX_HEADERS
    while position + _CONTAINER.size <= end:
        magic, _, header_size, size = _CONTAINER.unpack(blob.read(position, _CONTAINER.size))
        if magic != _MAGIC:
            window = blob.read(position, min(_MAX_PADDING, end - position))
            padding = len(window) - len(window.lstrip(b"\0"))
            if padding in (0, _MAX_PADDING):
                raise Malformed("no container where one should start")
            position += padding
            continue
        at, position = position + header_size, position + header_size + size
        if header_size < _CONTAINER.size or position > end:
            raise Malformed("a container overruns the section")
        entries = []
        while at < position and budget > 0:
            fields = _ENTRY.unpack(blob.read(at, _ENTRY.size))
            entry = _Entry._make((*fields, at + fields[1]))
            at = entry.offset + entry.payload_size
            if entry.header_size < _ENTRY.size or at > position:
                raise Malformed("an entry overruns its container")
            budget -= 1
            if entry.kind in (_PTX, _CUBIN):
                entries.append(entry)
            if len(entries) > _MAX_HELD:
                raise Malformed("implausibly many entries in a container")
        budget -= 1
        if budget < 0:
            raise Malformed("implausibly many headers")
        if entries:
            yield entries


def _shapes(containers: Iterable[list[_Entry]]) -> collections.Counter[frozenset[_Entry]]:
    """How many containers hold the same kinds of code, whatever its size. A library has few such shapes."""
    counts, held = collections.Counter[frozenset[tuple[int, ...]]](), 0
    for entries in containers:
        shape = frozenset(map(_KIND_OF_CODE, entries))
        held += 0 if shape in counts else len(shape)
        if held > _MAX_HELD:
            raise Malformed("implausibly many kinds of container")
        counts[shape] += 1
    return collections.Counter(
        {
            frozenset(
                _Entry(kind, 0, 0, 0, minor, major, sm, flags, 0, 0) for kind, minor, major, sm, flags in shape
            ): count
            for shape, count in counts.items()
        }
    )


def _summary(shapes: collections.Counter[frozenset[_Entry]]) -> Kernels | None:
    if not shapes:
        return None
    keyed = [({entry.key for entry in shape}, count) for shape, count in shapes.items()]
    # A container built only for exact architectures is chosen at run time, and says nothing of the rest.
    general = [(keys, count) for keys, count in keyed if any(suffix != _SUFFIX_A for _, _, suffix in keys)] or keyed
    counts = collections.Counter[tuple[int, int, int]]()
    for keys, count in general:
        counts.update(dict.fromkeys(keys, count))
    enough = _COMMON_SHARE * sum(count for _, count in general)
    common = sorted(_target(*key) for key, count in counts.items() if count >= enough)
    if not common:
        raise Malformed("no architecture is common to its containers")
    entries = [entry for shape in shapes for entry in shape]
    isas = [(e.major, e.minor) for e in entries if e.kind == _PTX and _target(*e.key) in common]
    flags = functools.reduce(lambda bits, entry: bits | entry.flags, _loaded_first(entries), 0)
    return Kernels(
        cubin=tuple(target for target in common if not target.is_ptx),
        ptx=tuple(target for target in common if target.is_ptx),
        ptx_isa=PtxVersion.maybe("{}.{}".format(*max(isas))) if isas else None,
        compression="zstd" if flags & _ZSTD else "lz4" if flags & _LZ4 else "none",
    )


def _loaded_first(entries: list[_Entry]) -> list[_Entry]:
    """nvcc compresses PTX even where it leaves cubins alone, and a GPU with a cubin never unpacks it."""
    return [entry for entry in entries if entry.kind == _CUBIN] or entries


@functools.lru_cache(maxsize=256)
def _target(kind: int, sm: int, suffix: int) -> Target:
    letter = "a" if suffix & _SUFFIX_A else "f" if suffix else ""
    target = Target.maybe(f"{'compute' if kind == _PTX else 'sm'}_{sm}{letter}")
    if not target:
        raise Malformed("not a GPU architecture")
    return target


def _payload(blob: Blob, entry: _Entry) -> bytes:
    if max(entry.payload_size, entry.uncompressed_size) > _MAX_CUBIN_BYTES:
        raise Malformed("a cubin is implausibly large")
    data = blob.read(entry.offset, entry.payload_size)
    if entry.flags & _ZSTD:
        import zstandard

        try:
            return zstandard.ZstdDecompressor().stream_reader(data).read(entry.uncompressed_size)
        except zstandard.ZstdError as error:
            raise Malformed("bad zstd data") from error
    if entry.flags & _LZ4:
        import lz4.block

        try:
            return bytes(lz4.block.decompress(data[: entry.compressed_size], entry.uncompressed_size))
        except lz4.block.LZ4BlockError as error:
            raise Malformed("bad LZ4 data") from error
    return data
