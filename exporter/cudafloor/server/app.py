"""The routes."""

from __future__ import annotations

import asyncio
import datetime
from collections.abc import Callable, Mapping
from typing import NamedTuple

from cudafloor.card.codec import dump_card
from cudafloor.card.document import judged_card
from cudafloor.decisions.readiness import READINESS_PATH, Readiness, readiness_of
from cudafloor.server.refresh import Published, Refresher
from cudafloor.verdict.model import JudgedNode
from cudafloor.verdict.status import Status

_TEXT = "text/plain; charset=utf-8"
_PAGE_HEADERS = (("content-security-policy", "default-src 'none'; style-src 'unsafe-inline'"),)


class Response(NamedTuple):
    status: int
    chunks: tuple[bytes, ...]
    content_type: str = _TEXT
    headers: tuple[tuple[str, str], ...] = ()

    @classmethod
    def saying(cls, status: int, text: str, *headers: tuple[str, str]) -> Response:
        return cls(status, (f"{text}\n".encode(),), headers=headers)


class App:
    def __init__(self, refresher: Refresher) -> None:
        self._refresher = refresher
        self._rendered: dict[str, tuple[JudgedNode | None, Response]] = {}
        self._one_at_a_time = asyncio.Lock()

    async def respond(self, method: str, path: str, headers: Mapping[str, str]) -> Response:
        if method not in ("GET", "HEAD"):
            return Response.saying(405, "Only GET and HEAD.", ("allow", "GET, HEAD"))
        published = self._refresher.current()
        if path == "/metrics":
            body = published.metrics.body(headers.get("accept", ""), headers.get("accept-encoding", ""))
            encoding = (("content-encoding", "gzip"),) if body.is_gzipped else ()
            return Response(200, body.chunks, body.content_type, (("vary", "accept, accept-encoding"), *encoding))
        if path == "/-/healthy":
            return Response.saying(*((200, "Healthy.") if published.is_current else (503, "Refreshing has stalled.")))
        if path == READINESS_PATH:
            return self._readiness(published, as_json="application/json" in headers.get("accept", ""))
        if path in ("/", "/card.json"):
            return await self._once(path, published.node, self._page if path == "/" else _json)
        return Response.saying(404, "Not found. The metrics are at /metrics.")

    def _readiness(self, published: Published, as_json: bool) -> Response:
        if published.node:
            found = readiness_of(
                published.node.facts.host, published.uptime, self._refresher.tables, datetime.date.today()
            )
        else:
            found = Readiness.not_known("the exporter has no current card")
        status = 503 if found.status is Status.FAILS else 200
        body, content_type = (found.json(), "application/json") if as_json else (found.line, _TEXT)
        return Response(status, (f"{body}\n".encode(),), content_type, (("vary", "accept"),))

    async def _once(
        self, path: str, node: JudgedNode | None, render: Callable[[JudgedNode | None], Response]
    ) -> Response:
        """Each card is rendered once, however many clients ask, and without holding up scrapes."""
        async with self._one_at_a_time:
            if path not in self._rendered or self._rendered[path][0] is not node:
                self._rendered[path] = node, await asyncio.to_thread(render, node)
            return self._rendered[path][1]

    def _page(self, node: JudgedNode | None) -> Response:
        from cudafloor.render.page import render_page  # on most nodes nobody ever opens the page
        from cudafloor.render.summary import summarize

        page = render_page(summarize(node, self._refresher.tables) if node else None)
        return Response(200, (page.encode(),), "text/html; charset=utf-8", _PAGE_HEADERS)


def _json(node: JudgedNode | None) -> Response:
    if not node:
        return Response.saying(503, "There is no current card.")
    return Response(200, (dump_card(judged_card(node)).encode(),), "application/json")
