"""The version of NVENC's interface that an FFmpeg was built for."""

from __future__ import annotations

import re

from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers.elf import Elf

FFMPEG_FILES = ("libavcodec", "ffmpeg")
"""How the names of the files begin that can hold its encoders."""
_COMPLAINT = b"Driver does not support the required nvenc API version"
_MAX_SECTION_BYTES = 96 << 20
_NEAR_BYTES = 48
# x86-64's `lea rdx, [rip + N]`, `mov ecx, N`, and `xor r8d, r8d` or `mov r8d, N`: the third to fifth arguments.
_LOAD_FORMAT = re.compile(rb"\x48\x8d\x15(?=(....))", re.DOTALL)
_LOAD_MAJOR = re.compile(rb"(?<!\x41)\xb9([\x08-\x1f])\0\0\0")
_LOAD_MINOR = re.compile(rb"\x45\x31\xc0|\x41\xb8([\0-\x09])\0\0\0")
_INSTRUCTION_BYTES = 7


def nvenc_api(blob: Blob) -> str | None:
    """Return it as in `13.0`. No text holds it, so it is taken from the call that logs it in libavcodec/nvenc.c."""
    elf = Elf(blob)
    constants, code = elf.section(".rodata"), elf.section(".text")
    if not constants or not code or elf.architecture != "amd64":
        return None
    at = elf.contents(constants, _MAX_SECTION_BYTES).find(_COMPLAINT)
    text = elf.contents(code, _MAX_SECTION_BYTES) if at >= 0 else b""
    for load in _LOAD_FORMAT.finditer(text):
        target = code.address + load.start() + _INSTRUCTION_BYTES + int.from_bytes(load[1], "little", signed=True)
        if target == constants.address + at:
            near = text[max(load.start() - _NEAR_BYTES, 0) : load.start() + _NEAR_BYTES]
            major, minor = _LOAD_MAJOR.search(near), _LOAD_MINOR.search(near)
            return f"{ord(major[1])}.{ord(minor[1]) if minor[1] else 0}" if major and minor else None
    return None
