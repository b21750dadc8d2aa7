"""The routes, as an ASGI application."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from cudafloor.card.codec import dump_card
from cudafloor.render.page import render_page
from cudafloor.render.summary import summarize
from cudafloor.server.refresh import Published, Refresher

_TEXT = "text/plain; charset=utf-8"
_METRICS = "text/plain; version=0.0.4; charset=utf-8"
_PAGE_HEADERS = (("content-security-policy", "default-src 'none'; style-src 'unsafe-inline'"),)


class Response(NamedTuple):
    status: int
    body: bytes
    content_type: str = _TEXT
    headers: tuple[tuple[str, str], ...] = ()


class App:
    def __init__(self, refresher: Refresher) -> None:
        self._refresher = refresher

    async def __call__(
        self, scope: Mapping[str, Any], _receive: object, send: Callable[[dict[str, Any]], Awaitable[None]]
    ) -> None:
        response = await self._respond(scope["method"], scope["path"])
        headers = (
            ("content-type", response.content_type),
            ("content-length", str(len(response.body))),
            ("x-content-type-options", "nosniff"),
            *response.headers,
        )
        encoded = [(name.encode(), value.encode()) for name, value in headers]
        await send({"type": "http.response.start", "status": response.status, "headers": encoded})
        await send({"type": "http.response.body", "body": response.body})

    async def _respond(self, method: str, path: str) -> Response:
        if method not in ("GET", "HEAD"):
            return Response(405, b"Only GET and HEAD.\n", headers=(("allow", "GET, HEAD"),))
        published = self._refresher.current()
        if path == "/metrics":
            return Response(200, published.metrics, _METRICS)
        if path == "/-/healthy":
            return Response(200, b"Healthy.\n") if published.is_current else Response(503, b"Refreshing has stalled.\n")
        if path == "/":
            return await asyncio.to_thread(self._page, published)
        if path == "/card.json":
            return await asyncio.to_thread(self._json, published)
        return Response(404, b"Not found. The metrics are at /metrics.\n")

    def _page(self, published: Published) -> Response:
        summary = summarize(published.card, self._refresher.tables) if published.card else None
        return Response(200, render_page(summary).encode(), "text/html; charset=utf-8", _PAGE_HEADERS)

    def _json(self, published: Published) -> Response:
        if not published.card:
            return Response(503, b"There is no current card.\n")
        return Response(200, dump_card(published.card).encode(), "application/json")
