"""The report as a file on the controller."""

from __future__ import annotations

import contextlib
import datetime
import os
from pathlib import Path

import msgspec

from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.screen.report import RunReport
from cudafloor.rollout.state.run_record import NodeOutcome

_OF_A_CHANGE = frozenset(
    (
        NodeOutcome.UPGRADED,
        NodeOutcome.ROLLED_BACK,
        NodeOutcome.STRANDED,
        NodeOutcome.ABANDONED,
        NodeOutcome.INTERRUPTED,
    )
)


class _Earlier(msgspec.Struct):
    totals: dict[NodeOutcome, int]


def report_path(text: str) -> Path:
    """Return the file that `cudafloor_report_file` names, once it is known that it can be written."""
    file = Path(text).expanduser().absolute()
    existing = next(directory for directory in file.parents if directory.exists())
    if file.is_dir() or not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise RolloutError(f"cudafloor_report_file: {file} cannot be written")
    return file


def write_report(report: RunReport, file: Path) -> None:
    """The file is always of the latest run. An earlier report stays beside it only if its run changed a node."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_name(f".{file.name}.{os.getpid()}")
        unfinished.write_bytes(msgspec.json.format(msgspec.json.encode(report, enc_hook=str), indent=1))
        with contextlib.suppress(FileNotFoundError):
            if _is_worth_keeping(file.read_bytes()):
                written = datetime.datetime.fromtimestamp(file.stat().st_mtime, datetime.timezone.utc)
                file.rename(file.with_stem(f"{file.stem}-{written:%Y%m%dT%H%M%S.%fZ}"))
        unfinished.replace(file)
    except OSError as error:
        raise RolloutError(f"cannot write cudafloor_report_file {file}: {error.strerror}") from error


def _is_worth_keeping(content: bytes) -> bool:
    try:
        return not _OF_A_CHANGE.isdisjoint(msgspec.json.decode(content, type=_Earlier).totals)
    except (msgspec.DecodeError, UnicodeDecodeError):  # it is not ours to replace
        return True
