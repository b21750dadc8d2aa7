"""Runs the exporter until it is told to stop."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
import socket
import sys
from collections.abc import Iterator

import uvicorn

from cudafloor._version import __version__
from cudafloor.card.errors import InputError
from cudafloor.collect.snapshot import CardSource
from cudafloor.rules.tables import Tables
from cudafloor.server.app import App
from cudafloor.server.listen import url_of
from cudafloor.server.refresh import Refresher

_log = logging.getLogger(__name__)
# So that a restart does not show Prometheus a node with no workloads; but a hung driver must not hold it up.
_FIRST_CARD_SECONDS = 2.0
# A thread that is rendering hands over to a scrape after this long, not after Python's 5 ms.
_SWITCH_SECONDS = 0.0005


class _Server(uvicorn.Server):
    """Sleeps until it is stopped, where uvicorn's own loop wakes ten times a second."""

    def __init__(self, config: uvicorn.Config, stop: asyncio.Event) -> None:
        super().__init__(config)
        self._stop = stop

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self._stop.wait()


def run(source: CardSource, tables: Tables, listeners: list[socket.socket]) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        asyncio.run(_serve(Refresher(source, tables), listeners))
    finally:
        source.close()


async def _serve(refresher: Refresher, listeners: list[socket.socket]) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    refresher.start()
    deadline = loop.time() + _FIRST_CARD_SECONDS
    while not (refresher.settled.is_set() or stop.is_set() or loop.time() >= deadline):
        await asyncio.sleep(0.02)
    for listener in listeners:
        try:
            listener.listen()
        except OSError as error:
            raise InputError(f"cannot listen on {url_of(listener)}: {error.strerror}") from error
        _log.info("cudafloor %s is listening on %s", __version__, url_of(listener))
    config = uvicorn.Config(
        App(refresher),
        interface="asgi3",
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        timeout_keep_alive=130,  # longer than the usual scrape intervals
        timeout_graceful_shutdown=1,
    )
    await _Server(config, stop).serve(listeners)
