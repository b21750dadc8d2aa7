"""The formats in which runtimes store a container's output. Each parser is given the end of a file."""

from __future__ import annotations

import contextlib
import json
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cudafloor.system.clock import unix_time_of
from cudafloor.workloads.model.log_place import LogFormat

_FRAME_LENGTH = struct.Struct(">I")
_LENGTH_DELIMITED = 2
_TIME_FIELD, _LINE_FIELD, _PARTIAL_FIELD = 2, 3, 4


class LogEntry(NamedTuple):
    """One line with its newline, or a part of a long line without one."""

    time: float
    text: str


def text_since(data: bytes, log_format: LogFormat, since: float) -> str:
    """Return what the workload printed from that Unix time on. An entry that is cut off or damaged is left out."""
    return "".join(entry.text for entry in _PARSERS[log_format](data) if entry.time >= since)


def _cri(data: bytes) -> Iterator[LogEntry]:
    """`TIME STREAM TAG TEXT`, where the tag P marks a part of a line. conmon's k8s-file is the same."""
    for line in data.decode(errors="replace").split("\n"):
        time, stream, tag, text = (*line.split(" ", 3), "", "", "")[:4]
        if stream in ("stdout", "stderr"):
            yield LogEntry(unix_time_of(time), text if tag.startswith("P") else f"{text}\n")


def _docker_json(data: bytes) -> Iterator[LogEntry]:
    for line in data.split(b"\n"):
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            entry = json.loads(line)
            yield LogEntry(unix_time_of(entry["time"]), str(entry["log"]))


def _docker_local(data: bytes) -> Iterator[LogEntry]:
    """Protobuf messages, each with its length before and after it: moby's daemon/logger/local/doc.go."""
    messages, end = [], len(data)
    while end >= 2 * _FRAME_LENGTH.size:
        trailer = end - _FRAME_LENGTH.size
        (length,) = _FRAME_LENGTH.unpack_from(data, trailer)
        end = trailer - length - _FRAME_LENGTH.size
        if end < 0 or _FRAME_LENGTH.unpack_from(data, end) != (length,):
            break
        messages.append(data[trailer - length : trailer])
    for message in reversed(messages):
        numbers, texts = _fields(message)
        text = texts.get(_LINE_FIELD, b"").decode(errors="replace")
        yield LogEntry(numbers.get(_TIME_FIELD, 0) / 1e9, text if numbers.get(_PARTIAL_FIELD) else f"{text}\n")


def _fields(message: bytes) -> tuple[dict[int, int], dict[int, bytes]]:
    """Return the numbers and the byte strings of a protobuf message, which has no other kinds of field."""
    numbers, texts, at = {}, {}, 0
    while at < len(message):
        tag, at = _varint(message, at)
        value, at = _varint(message, at)
        if tag & 7 == _LENGTH_DELIMITED:
            texts[tag >> 3], at = message[at : at + value], at + value
        else:
            numbers[tag >> 3] = value
    return numbers, texts


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the number, and where it ends."""
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return value, at + place + 1
    return value, len(data)


_PARSERS: dict[LogFormat, Callable[[bytes], Iterator[LogEntry]]] = {
    LogFormat.CRI: _cri,
    LogFormat.DOCKER_JSON: _docker_json,
    LogFormat.DOCKER_LOCAL: _docker_local,
}
