"""Where the steps of one run keep what they share. Ansible runs each step in a process of its own."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from ...module_utils.state_files import locked
from ..package import convert
from .node import Node
from .run_record import NodeOutcome, RunRecord


class Ledger:
    """The run's record and its nodes, as files in one directory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._run = folder / "run.json"

    def open(self, run: RunRecord) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(mode=0o700)
        _write(self._run, msgspec.json.encode(run))

    @property
    def is_open(self) -> bool:
        return self._run.exists()

    def read(self) -> RunRecord:
        return msgspec.json.decode(self._run.read_bytes(), type=RunRecord)

    @contextlib.contextmanager
    def update(self) -> Iterator[RunRecord]:
        with locked(self._run):
            before = self._run.read_bytes()
            run = msgspec.json.decode(before, type=RunRecord)
            yield run
            if (after := msgspec.json.encode(run)) != before:
                _write(self._run, after)

    def end(self, host: str, outcome: NodeOutcome, why: str = "") -> None:
        with self.update() as run:
            run.end(host, outcome, why)

    def _file_of(self, host: str) -> Path:
        return self.folder / f"{hashlib.sha256(host.encode()).hexdigest()}.json"

    def node(self, host: str) -> Node | None:
        file = self._file_of(host)
        return convert(msgspec.json.decode(file.read_bytes()), Node) if file.exists() else None

    def nodes(self) -> list[Node]:
        return list(filter(None, map(self.node, self.read().places)))

    def save(self, node: Node) -> None:
        _write(self._file_of(node.host), msgspec.json.encode(node, enc_hook=str))

    def lock(self, host: str) -> contextlib.AbstractContextManager[None]:
        return locked(self._file_of(host))

    def wait(self, is_over: Callable[[], bool], seconds: float | None = None, longest_pause: float = 1) -> bool:
        """False at the deadline. It asks often at first, and never outlives the playbook."""
        start, owner = time.monotonic(), self.read().owner
        while not is_over():
            waited = time.monotonic() - start
            if seconds is not None and waited >= seconds:
                return False
            pause = min(max(waited / 20, 0.2), longest_pause)
            time.sleep(pause if seconds is None else min(pause, seconds - waited))
            if owner.is_dead:
                raise PlaybookGone
        return True


class PlaybookGone(BaseException):
    """Ends a step whose playbook has been killed. It is no failure of the node's, so no policy applies."""


def plain(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=str)


def _write(path: Path, content: bytes) -> None:
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(content)
    unfinished.replace(path)
