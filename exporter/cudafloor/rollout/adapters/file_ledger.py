"""A run's record and its nodes as files in one directory, which the run's processes share."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from cudafloor.inputs.reading import convert
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.run_record import RunRecord


class FileLedger:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._run = directory / "run.json"

    def open(self, run: RunRecord) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)
        self._directory.mkdir(mode=0o700)
        _write(self._run, msgspec.json.encode(run))

    @property
    def is_running(self) -> bool:
        """Whether it has a run that is not closed."""
        return self._run.exists() and not self.read().ended_at

    def read(self) -> RunRecord:
        return msgspec.json.decode(self._run.read_bytes(), type=RunRecord)

    @contextlib.contextmanager
    def update(self) -> Iterator[RunRecord]:
        with _locked(self._run):
            before = self._run.read_bytes()
            run = msgspec.json.decode(before, type=RunRecord)
            yield run
            if (after := msgspec.json.encode(run)) != before:
                _write(self._run, after)

    def _file_of(self, host: str) -> Path:
        return self._directory / f"{hashlib.sha256(host.encode()).hexdigest()}.json"

    def node(self, host: str) -> Node | None:
        file = self._file_of(host)
        return convert(msgspec.json.decode(file.read_bytes()), Node) if file.exists() else None

    def save(self, node: Node) -> None:
        _write(self._file_of(node.host), msgspec.json.encode(node, enc_hook=str))

    def lock(self, host: str) -> contextlib.AbstractContextManager[None]:
        return _locked(self._file_of(host))


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with open(path.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _write(path: Path, content: bytes) -> None:
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(content)
    unfinished.replace(path)
