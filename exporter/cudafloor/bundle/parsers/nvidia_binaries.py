"""The metadata inside NVIDIA's own binaries."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.elf import Elf
from cudafloor.bundle.parsers.fatbin import RELEASE
from cudafloor.facts.versions import CudaVersion

_NOTE_TEXT_OFFSET = 32  # three u32, then "NVIDIA Corporation" padded to 20 bytes
_MAX_NOTE_BYTES = 4096
_MAX_RODATA_BYTES = 64 << 20
_CHUNK_BYTES = 1 << 20
_RUNTIME_MARK = re.compile(rb"/cudart\.shm\.")
_MAX_STUB_BYTES = 512 << 10
_FEWEST_STUB_FUNCTIONS = 100
_RETURN_34 = (bytes.fromhex("b822000000"), bytes.fromhex("40048052"))  # `mov eax, 34` and `mov w0, #34`


class CompatNote(NamedTuple):
    cuda: CudaVersion | None
    branches: tuple[int, ...] | None


def compat_note(blob: Blob) -> CompatNote | None:
    """The allow-list that a forward-compatibility libcuda has carried since R575 at the latest."""
    elf = Elf(blob)
    section = elf.section(".note.cuda.fwd_compatibility")
    if not section:
        return None
    try:
        note = json.loads(elf.contents(section, _MAX_NOTE_BYTES)[_NOTE_TEXT_OFFSET:].partition(b"\0")[0])
        fields = {key.lower(): value for key, value in note.items()}
    except (ValueError, AttributeError, RecursionError) as error:
        raise Malformed("the note is not a JSON object") from error
    branches = fields.get("driver")
    cuda = CudaVersion.maybe(str(fields.get("cuda version")))
    if isinstance(branches, list) and all(type(branch) is int and 0 < branch < 10_000 for branch in branches):
        return CompatNote(cuda, tuple(branches))
    return CompatNote(cuda, None)


def is_driver_stub(blob: Blob) -> bool:
    """The toolkit's libcuda has no text that says so. It is 70 kB of functions that return CUDA_ERROR_STUB_LIBRARY."""
    code = blob.head(_MAX_STUB_BYTES) if blob.size <= _MAX_STUB_BYTES else b""
    return any(code.count(instruction) >= _FEWEST_STUB_FUNCTIONS for instruction in _RETURN_34)


def tool_release(blob: Blob) -> CudaVersion | None:
    """What `ptxas --version` would print."""
    match = _in_constants(blob, RELEASE)
    return CudaVersion.maybe(match[1].decode()) if match else None


def has_static_runtime(blob: Blob) -> bool:
    """Whether libcudart_static is linked in. It leaves no text that gives its version."""
    return _in_constants(blob, _RUNTIME_MARK) is not None


def _in_constants(blob: Blob, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
    section = Elf(blob).section(".rodata")
    size = min(section.size, _MAX_RODATA_BYTES) if section else 0
    for start in range(0, size, _CHUNK_BYTES):
        assert section
        overlapping = blob.read(section.offset + start, min(_CHUNK_BYTES + 64, size - start))
        if match := pattern.search(overlapping):
            return match
    return None
