"""Tiny ELF files, with just the sections that a test is about."""

import json
import re
import struct
import subprocess
import tempfile
from pathlib import Path

from tests.support import needs

_FLAGS = {"a": 0x100000, "f": 0x200000, "": 0, "lz4": 0x2000, "zstd": 0x8000, None: 0}


def elf(sections):
    names = b"\0" + b"".join(name.encode() + b"\0" for name in (*sections, ".shstrtab"))
    body, table = bytes(8192), bytes(64)  # as large as the smallest file that a search looks at
    for name, data in (sections | {".shstrtab": names}).items():
        table += struct.pack("<IIQQQQ24x", names.index(name.encode() + b"\0"), 1, 0, 0, 64 + len(body), len(data))
        body += data
    count = len(sections) + 2
    header = b"\x7fELF\x02\x01\x01" + bytes(33) + struct.pack("<Q10xHHH", 64 + len(body), 64, count, count - 1)
    return header + body + table


def container(*targets, isa=(8, 7), compression=None, release="12.8"):
    """One fatbin container. Only an uncompressed one has a payload that can be read."""
    entries = b""
    for target in targets:
        kind, sm, suffix = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", target).groups()
        payload = f"Cuda compilation tools, release {release}".encode().ljust(48, b"\0")
        fields = (2 if kind == "sm" else 1, 64, len(payload), 0, isa[1], isa[0], int(sm))
        entries += struct.pack("<H2xIQI4xHHI8xQ16x", *fields, _FLAGS[suffix] | _FLAGS[compression]) + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def library(*containers, needed=(), runpath=None, rpath=None, soname=None, symbols=(), **more_sections):
    entries = [(1, name) for name in needed] + [(t, v) for t, v in ((29, runpath), (15, rpath), (14, soname)) if v]
    strings, dynamic = b"\0", b""
    for tag, text in entries:
        dynamic += struct.pack("<qQ", tag, len(strings))
        strings += text.encode() + b"\0"
    strings += b"".join(symbol.encode() + b"\0" for symbol in symbols)
    sections = {".dynamic": dynamic + bytes(16), ".dynstr": strings, **more_sections}
    return elf(sections | ({".nv_fatbin": b"".join(containers)} if containers else {}))


def compiled(*targets, source="", needed=(), flags=()):
    """A library that the real loader takes, with the headers of GPU code. `needed` has paths, or names to link to."""
    if targets:
        data = ",".join(map(str, container(*targets)))
        source += f'\n__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {{{data}}};'
    with tempfile.TemporaryDirectory() as scratch:
        for name in needed:
            if "/" not in str(name):
                Path(scratch, name).write_bytes(compiled(flags=[f"-Wl,-soname,{name}"]))
        link = ["-xnone", "-Wl,--no-as-needed", *(Path(scratch, name) for name in needed), *flags]
        command = [needs.program("gcc"), "-shared", "-fPIC", "-o", f"{scratch}/built.so", "-xc", "-", *link]
        subprocess.run(command, input=source, text=True, check=True)
        return Path(scratch, "built.so").read_bytes()


def compat_libcuda(cuda, branches):
    text = json.dumps({"format": 1, "CUDA version": cuda, "driver": branches}).encode() + b"\0"
    note = struct.pack("<III", 19, len(text), 0) + b"NVIDIA Corporation\0\0" + text
    return elf({".note.cuda.fwd_compatibility": note})
