"""What installers record of a distribution. Only paths and names leave this module."""

from __future__ import annotations

import os
import re
import urllib.parse
from typing import NamedTuple

from cudafloor.bundle.errors import LimitHit, Malformed, within
from cudafloor.bundle.files.node import MAX_TEXT_BYTES, Blob
from cudafloor.knowledge.tables.packages import normalized

SMALLEST_BINARY = 8192
_HEAD_BYTES = 1 << 16
_MAX_BINARIES = 20_000
_MAX_RUNS = 100_000
_MAX_PATH_BYTES = 1000
_OWN_ROW = b".dist-info/RECORD,"
# Each starts with a fixed character, which makes a search through a long RECORD fast.
_RECORDED_LIBRARY = re.compile(rb"\.so(?:\.[\d.]{1,20})?,[^,\n]{0,200},(\d{0,12})")
_RECORDED_PROGRAM = re.compile(rb"/[a-z][\w+-]{0,100},[^,\n]{0,200},(\d{4,12})")
_ROWS_OF_ONE_TOP = re.compile(rb'(?m)^"?([^/,\n\0]{1,255})[/,].*(?:\n\1/.*){0,1000}')
_REQUIREMENT = re.compile(
    rb"(?mi)^Requires-Dist: *([\w.-]{1,100})(?:\[[^]\n]{0,300}\])? *\(? *(?:== *(\d{1,9}(?:\.\w{1,20}){1,5}))?(.*)"
)
_CONDA_FILES = re.compile(rb'"files"\s*:\s*\[')
_CONDA_HAS_FILES = re.compile(rb'\s*"')
_LIST_END = re.compile(rb'(?:"|^)\s*\]\s*[,}]')
_CONDA_LIBRARY = re.compile(rb'\.so(?:\.[\d.]{1,20})?"')
_CONDA_PROGRAM = re.compile(rb'"((?:s?bin|libexec)[^"\\]{0,1000})(?<!\.py)(?<!\.pyc)"')


class WheelRecord(NamedTuple):
    """What pip's RECORD says of a distribution."""

    sizes: dict[str, int]
    """Its libraries and programs, with their sizes, or 0 where it gives none."""
    is_garbled: bool
    """It has zeros for text, or ends in the middle of a row."""
    is_finished: bool
    """It lists itself, as every installer's does, and its last row is whole."""
    last_path: str
    tops: tuple[str, ...]
    """The entries of the site directory that it has rows for."""


class Requirement(NamedTuple):
    """One distribution that another requires."""

    name: str
    pin: str | None
    """The version after `==`, without any local part or `.*`."""
    is_extra: bool


class CondaRecord(NamedTuple):
    """What a record of conda-meta says of a package."""

    binaries: tuple[str, ...]
    lists_files: bool


def wheel_record(blob: Blob) -> WheelRecord:
    data = blob.whole()
    sizes: dict[str, int] = {}
    for pattern in (_RECORDED_LIBRARY, _RECORDED_PROGRAM):
        for match in pattern.finditer(data):
            if not match[1] or int(match[1]) >= SMALLEST_BINARY:
                line = data[max(match.start() - _MAX_PATH_BYTES, 0) : match.end()].rpartition(b"\n")[2]
                sizes[os.fsdecode(line.rsplit(b",", 2)[0])] = int(match[1] or 0)
                _check_count(len(sizes))
    last = data[-_MAX_PATH_BYTES * 2 :].rstrip(b"\r\n").rpartition(b"\n")[2]
    return WheelRecord(
        sizes,
        is_garbled=b"\0" in data or (bool(last) and last.count(b",") < 2),
        is_finished=_OWN_ROW in data and (data.endswith(b"\n") or _OWN_ROW in last),
        last_path=os.fsdecode(last.rsplit(b",", 2)[0]),
        tops=_tops(data),
    )


def _tops(data: bytes) -> tuple[str, ...]:
    rows = within(_ROWS_OF_ONE_TOP.finditer(data), _MAX_RUNS, "groups of rows in a RECORD")
    return tuple(dict.fromkeys(os.fsdecode(match[1]) for match in rows))


def is_compiled_wheel(blob: Blob) -> bool:
    """Whether a WHEEL file has the tag of a platform, which a pure Python package lacks."""
    return bool(re.search(rb"(?m)^Tag: *[\w.-]{1,100}linux", blob.head(_HEAD_BYTES)))


def top_level_names(blob: Blob) -> tuple[str, ...]:
    """The modules and packages that a top_level.txt lists."""
    return tuple(name.decode() for name in re.findall(rb"(?m)^\w{1,100}(?=\s*$)", blob.head(_HEAD_BYTES)))


def conda_record(blob: Blob) -> CondaRecord:
    """Only the list of files is read. Most of the record follows it."""
    data = blob.head(MAX_TEXT_BYTES)
    start = _CONDA_FILES.search(data)
    if not (start and _CONDA_HAS_FILES.match(data, start.end())) and b'"name"' not in data:
        raise Malformed("it has neither files nor, as a metapackage does, a name")
    if not start and data.rstrip().endswith(b"}") and b"\0" not in data:
        return CondaRecord((), lists_files=False)
    data = data[start.end() :] if start else b""
    end = _LIST_END.search(data)
    if not end and blob.size > MAX_TEXT_BYTES:
        raise LimitHit("file_size", f"a conda package's list of files is larger than {MAX_TEXT_BYTES >> 20} MiB")
    if not end or b"\0" in data[: end.end()]:
        raise Malformed("its list of files is cut short")
    data = data[: end.end()]
    paths: dict[bytes, None] = {}
    for match in _CONDA_LIBRARY.finditer(data):
        paths[data[max(match.start() - _MAX_PATH_BYTES, 0) : match.end() - 1].rpartition(b'"')[2]] = None
        _check_count(len(paths))
    for match in _CONDA_PROGRAM.finditer(data):
        paths[match[1]] = None
        _check_count(len(paths))
    return CondaRecord(tuple(map(os.fsdecode, paths)), lists_files=True)


def requirements(blob: Blob) -> tuple[Requirement, ...]:
    """Return what a METADATA file requires."""
    found = (
        Requirement(
            normalized(match[1].decode()), match[2].decode() if match[2] else None, is_extra=b"extra" in match[3]
        )
        for match in _REQUIREMENT.finditer(blob.head(_HEAD_BYTES))
    )
    return tuple(dict.fromkeys(found))


def editable_project(blob: Blob) -> str:
    """The directory that direct_url.json names for an editable install, or "". Other URLs may hold passwords."""
    head = blob.head(_HEAD_BYTES)
    if b"\0" in head:
        raise Malformed("it has zeros for text")
    url = re.search(rb'"url"\s*:\s*"file://(/[^"\\]{0,3000})"', head)
    if not url or not re.search(rb'"editable"\s*:\s*true', head):
        return ""
    return os.fsdecode(urllib.parse.unquote_to_bytes(url[1]))


def _check_count(count: int) -> None:
    if count > _MAX_BINARIES:
        raise LimitHit("entries", f"a package has more than {_MAX_BINARIES} compiled files")
