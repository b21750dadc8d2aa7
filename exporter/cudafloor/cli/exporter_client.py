"""Asking a running exporter for its verdict on the host, or for its card."""

from __future__ import annotations

import dataclasses
import json
import socket
import threading
import urllib.parse
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import click
from msgspec.structs import replace

from cudafloor.card.codec import parse_card
from cudafloor.card.document import facts_of
from cudafloor.config.credentials import connection_to
from cudafloor.config.file import DEFAULT_PATH, ServerSection
from cudafloor.decisions.readiness import READINESS_PATH, Readiness
from cudafloor.facts.node import NodeFacts
from cudafloor.inputs.reading import convert

_T = TypeVar("_T")
_HINTS = {401: "; set `exporter.username` and `exporter.password_file` in the config file", 404: "; is it up to date?"}


class ExporterSilent(Exception):
    """The exporter gave no answer of its own. The message says why."""


class ExporterClient:
    """One exporter. Its methods raise ExporterSilent."""

    def __init__(self, settings: ServerSection) -> None:
        """Raises InputError for bad settings."""
        url = (settings.url or "").strip().rstrip("/").removesuffix(READINESS_PATH).removesuffix("/metrics")
        connection = connection_to(replace(settings, url=url), _as_given)
        self._connection = dataclasses.replace(connection, headers={**connection.headers, "Accept": "application/json"})

    def is_local(self, seconds: float) -> bool:
        """Whether its address is one of this machine's."""
        name = urllib.parse.urlsplit(self._connection.url).hostname
        return self._within(seconds, lambda: _is_own_address(name))

    def readiness(self, seconds: float) -> Readiness:
        return self._get(READINESS_PATH, seconds, lambda body: convert(json.loads(body), Readiness))

    def facts(self, seconds: float) -> NodeFacts:
        return self._get("/card.json", seconds, lambda body: facts_of(parse_card(body)))

    def _get(self, path: str, seconds: float, parse: Callable[[bytes], _T]) -> _T:
        connection = self._connection
        try:
            response = self._within(seconds, lambda: connection.request("GET", path, seconds))
        except OSError as error:
            cause = connection.root_cause(error)
            raise ExporterSilent(f"cannot reach the exporter at {connection.url}: {cause}") from error
        try:
            return parse(response.content)
        except ValueError as error:  # a proxy's 503 says nothing of the GPUs
            status = response.status_code
            why = f"{connection.url} did not return a verdict: HTTP status {status}{_HINTS.get(status, '')}"
            raise ExporterSilent(why) from error

    def _within(self, seconds: float, call: Callable[[], _T]) -> _T:
        """The timeout of requests bounds each wait, but not their sum or the look-up of a name."""
        answer: Future[_T] = Future()

        def run() -> None:
            try:
                answer.set_result(call())
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        if not wait([answer], seconds).done:
            raise ExporterSilent(f"the exporter at {self._connection.url} gave no answer within {seconds:g} s")
        return answer.result()


def _as_given(key: str) -> str:
    """Return the flag, or else the config file and its key, that a setting came from."""
    context = click.get_current_context(silent=True)
    flags = {each.opts[0]: context.params.get(each.name or "") for each in context.command.params} if context else {}
    if key == "url" and flags.get("--exporter") is not None:
        return "--exporter"
    return f"{flags.get('--config.file') or DEFAULT_PATH}: exporter.{key}"


def _is_own_address(name: str | None) -> bool:
    try:
        family, kind, _, _, address = socket.getaddrinfo(name, 0, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(address)
    except OSError:
        return False
    return True
