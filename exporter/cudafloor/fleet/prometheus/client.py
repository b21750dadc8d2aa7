"""Instant queries and the list of series: https://prometheus.io/docs/prometheus/latest/querying/api/"""

from __future__ import annotations

import copy
import logging
import math
import time
from typing import Generic, TypeVar

import msgspec
import requests

from cudafloor.fleet.prometheus.connection import Connection
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.text import printable

_log = logging.getLogger(__name__)
_T = TypeVar("_T")
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 8.0
_SERIES_SECONDS = 12 * 3600
"""Azure lists only the series of that long, and does not say so."""
# Each server ignores the parameters of the others.
_EXACT_ANSWERS = {
    "partial_response": "false",  # Thanos would answer from whichever stores are up
    "deny_partial_response": "1",  # and so would VictoriaMetrics
    "nocache": "1",  # VictoriaMetrics would answer for a time 30 seconds earlier (-search.latencyOffset)
}
_HINTS = {
    401: "check the token, the password and any tenant header",
    403: "check the token, the password and any tenant header",
    404: "check the URL's prefix",
}


class NoAnswer(Exception):
    """Prometheus gave no complete answer. The message says why, and holds no secret."""


class _Passing(NoAnswer):
    """A temporary failure, which is worth another try."""


class Sample(msgspec.Struct, gc=False):
    labels: dict[str, str] = msgspec.field(name="metric")
    point: tuple[float, float] = msgspec.field(name="value")

    @property
    def value(self) -> float:
        return self.point[1]


class Samples(msgspec.Struct, gc=False):
    labels: dict[str, str] = msgspec.field(name="metric")
    points: list[tuple[float, float]] = msgspec.field(name="values")


class _Time(msgspec.Struct):
    """Prometheus gives a scalar, which is a time and a value. VictoriaMetrics gives a vector of one sample."""

    result: list[float | Sample]


class _Data(msgspec.Struct, Generic[_T]):
    result: _T


class _Envelope(msgspec.Struct):
    status: str
    data: msgspec.Raw = msgspec.Raw()
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = msgspec.field(default=False, name="isPartial")
    """How a VictoriaMetrics cluster marks a partial answer."""


class Client:
    """Its methods raise NoAnswer, or InputError for a query that the server calls malformed. Threads may share it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._deadline = math.inf

    def within(self, seconds: float) -> Client:
        """A client that waits and tries again no longer than this, in all."""
        limited = copy.copy(self)
        limited._deadline = time.monotonic() + seconds
        return limited

    def now(self) -> float:
        """On the server's clock."""
        result = self._query("time()", None, _Time).result
        if not result:
            raise NoAnswer(f"{self._connection.url} did not return its current time")
        return result[-1].value if isinstance(result[-1], Sample) else result[-1]

    def vector(self, expression: str, at: float) -> list[Sample]:
        return [each for each in self._query(expression, at, _Data[list[Sample]]).result if math.isfinite(each.value)]

    def matrix(self, expression: str, at: float) -> list[Samples]:
        return self._query(expression, at, _Data[list[Samples]]).result

    def series(self, selector: str, start: float, end: float) -> list[dict[str, str]]:
        """From the index alone, so it may also list series that have no sample in that time, and some twice."""
        found = []
        while start < end:
            form = {"match[]": selector, "start": f"{start:.3f}", "end": f"{min(start + _SERIES_SECONDS, end):.3f}"}
            found += self._request("series", form, list[dict[str, str]])
            start += _SERIES_SECONDS
        return found

    def _query(self, expression: str, at: float | None, kind: type[_T]) -> _T:
        return self._request("query", {"query": expression} | ({} if at is None else {"time": f"{at:.3f}"}), kind)

    def _request(self, path: str, form: dict[str, str], kind: type[_T]) -> _T:
        _log.debug("%s: %s", path, printable(" ".join(form.values())))
        form = form | _EXACT_ANSWERS
        for attempt in range(self._connection.retries):
            try:
                return self._ask(path, form, kind)
            except _Passing as error:
                pause = min(_FIRST_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS)
                if time.monotonic() + pause > self._deadline:
                    raise
                _log.debug("trying again: %s", error)
                time.sleep(pause)
        return self._ask(path, form, kind)

    def _ask(self, path: str, form: dict[str, str], kind: type[_T]) -> _T:
        url, response = self._connection.url, self._post(path, form)
        code, shown = response.status_code, self._connection.shown
        try:
            envelope = msgspec.json.decode(response.content, type=_Envelope)
            if code == 200 and envelope.status == "success":
                if envelope.warnings or envelope.is_partial:
                    why = shown(envelope.warnings[0]) if envelope.warnings else "a store is down"
                    raise _Passing(f"{url} gave an answer that may be partial: {why}")
                return msgspec.json.decode(envelope.data, type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError):
            if code == 200:
                raise NoAnswer(f"{url} does not answer like a Prometheus server; {_HINTS[404]}") from None
            said = "" if "html" in response.headers.get("Content-Type", "") else shown(response.text)
        else:
            said = shown(envelope.error)
            if code == 400:
                raise InputError(f"{url} refuses the query: {said}; check --selector and any --look-back")
        hint = "give the URL that it redirects to" if response.is_redirect else _HINTS.get(code)
        message = f"{url} answers HTTP {code}{f': {said}' if said else ''}{f'; {hint}' if hint else ''}"
        raise _Passing(message) if code == 429 or code >= 500 else NoAnswer(message)

    def _post(self, path: str, form: dict[str, str]) -> requests.Response:
        connection = self._connection
        timeout = min(connection.timeout, max(self._deadline - time.monotonic(), _FIRST_PAUSE_SECONDS))
        try:
            return connection.request("POST", f"/api/v1/{path}", timeout, data=form)
        except requests.Timeout:
            raise _Passing(f"{connection.url} gave no answer within {round(timeout, 1):g} s") from None
        except requests.exceptions.SSLError as error:
            raise NoAnswer(f"TLS with {connection.url} failed: {connection.root_cause(error)}") from None
        except OSError as error:
            raise _Passing(f"cannot reach {connection.url}: {connection.root_cause(error)}") from None
