"""Log files in each runtime's format. tests/workloads/test_logs.py has the real runtimes."""

import datetime
import json
import os
import struct

import pytest

from cudafloor.knowledge.error_signatures import error_in
from cudafloor.system.clock import Clock
from cudafloor.workloads.logs.last_words import MAX_BYTES, LastWords, WorkloadLog
from cudafloor.workloads.model.log_place import LogFile, LogFormat
from tests.support.processes import eventually

START, END = 1_800_000_000, 1_800_001_000
ERROR = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


def date(time):
    return datetime.datetime.fromtimestamp(time, datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.000000001Z")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def entry(log_format, text, time=END, is_partial=False):
    if log_format is LogFormat.CRI:
        return f"{date(time)} stderr {'P' if is_partial else 'F'} {text}\n".encode()
    if log_format is LogFormat.DOCKER_JSON:
        return json.dumps({"log": text + "\n" * (not is_partial), "time": date(time)}).encode() + b"\n"
    message = b"\x0a\x06stderr\x10" + varint(time * 10**9) + b"\x1a" + varint(len(text)) + text.encode()
    message += b"\x20\x01" * is_partial
    return struct.pack(">I", len(message)) + message + struct.pack(">I", len(message))


def held(path, log_format=LogFormat.CRI, owner=0):
    log = WorkloadLog(LogFile("/", str(path), log_format, owner), Clock())
    log.hold()
    return log


def words(log, started=START):
    return eventually(lambda: log.last_words(started, END))


@pytest.fixture(params=LogFormat, ids=lambda each: each.name)
def log_format(request):
    return request.param


def test_a_line_in_parts_at_the_end_of_a_long_log_is_found(tmp_path, log_format):
    noise = entry(log_format, "step " * 20) * 5000
    (tmp_path / "log").write_bytes(
        noise + entry(log_format, ERROR[:40], is_partial=True) + entry(log_format, ERROR[40:])
    )
    assert words(held(tmp_path / "log", log_format)) == LastWords(True, error_in(ERROR))


def test_nothing_before_the_last_64_kb_is_read(tmp_path, log_format):
    (tmp_path / "log").write_bytes(entry(log_format, ERROR) + entry(log_format, "x" * 100) * (MAX_BYTES // 100))
    assert words(held(tmp_path / "log", log_format)) == LastWords(True, None)


@pytest.mark.parametrize(
    ("printed", "started"), [(END - 20, END - 10), (END - 400, START)], ids=["an earlier start", "long before"]
)
def test_an_error_that_did_not_end_this_start_is_left_out(tmp_path, log_format, printed, started):
    (tmp_path / "log").write_bytes(entry(log_format, ERROR, printed) + entry(log_format, "bye"))
    assert words(held(tmp_path / "log", log_format), started) == LastWords(True, None)


@pytest.mark.parametrize(
    "content", [b"", b"\xff" * 70_000, b"[" * 60_000, b"\0" * 70_000, b'{"log":1,"time":2}\n'], ids=range(5)
)
def test_a_damaged_log_shows_nothing(tmp_path, log_format, content):
    (tmp_path / "log").write_bytes(content)
    assert words(held(tmp_path / "log", log_format)) == LastWords(False, None)


def test_a_log_that_was_deleted_is_still_read(tmp_path):
    (tmp_path / "log").write_bytes(entry(LogFormat.CRI, ERROR))
    log = held(tmp_path / "log")
    (tmp_path / "log").unlink()
    assert words(log).error


def test_a_log_that_has_rotated_is_read_in_its_new_file(tmp_path):
    (tmp_path / "log").touch()
    log = held(tmp_path / "log")
    (tmp_path / "log").rename(tmp_path / "log.1")
    (tmp_path / "log").write_bytes(entry(LogFormat.CRI, ERROR))
    assert words(log).error


def test_neither_another_users_file_nor_a_pipe_is_read(tmp_path):
    (tmp_path / "log").write_bytes(entry(LogFormat.CRI, ERROR))
    os.mkfifo(tmp_path / "pipe")
    assert not words(held(tmp_path / "log", owner=os.getuid() + 1)).were_read
    assert not words(held(tmp_path / "pipe")).were_read
