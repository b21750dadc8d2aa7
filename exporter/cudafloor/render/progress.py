"""How far a long reading has come, on standard error: a bar in a terminal, and log lines elsewhere."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator

_LOG = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 10


@contextlib.contextmanager
def progress(name: str, size: int | None) -> Iterator[Callable[[int], None]]:
    """Yields what to call with each number of bytes."""
    has_bar = sys.stderr.isatty() and _LOG.isEnabledFor(logging.INFO)
    yield from (_bar if has_bar else _lines)(name, size)


def _bar(name: str, size: int | None) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    columns = (f"Reading {name}", BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(name, total=size)
        yield lambda count: bar.advance(task, count)


def _lines(name: str, size: int | None) -> Iterator[Callable[[int], None]]:
    done, last = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, last
        done += count
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            _LOG.info("%s: %.0f MB read", name, done / 1e6)

    _LOG.info("reading %s%s", name, "" if size is None else f", {size / 1e6:.1f} MB")
    yield advance
