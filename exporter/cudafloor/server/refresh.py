"""The loop that judges and renders, so that a scrape never has to."""

from __future__ import annotations

import datetime
import logging
import threading
import time
from typing import NamedTuple

from cudafloor.card.model import Card
from cudafloor.collect.snapshot import CardSource
from cudafloor.metrics.from_card import card_series
from cudafloor.metrics.from_health import health_series
from cudafloor.rules.judge import judge
from cudafloor.rules.tables import Tables
from cudafloor.server.exposition import Exposition, Part
from cudafloor.system import heap
from cudafloor.system.health import Health

_log = logging.getLogger(__name__)
_TICK_SECONDS = 4.0
_SHORTEST_PAUSE_SECONDS = 0.1
_TRIM_SECONDS = 30.0
STALE_SECONDS = 30.0


class Published(NamedTuple):
    card: Card | None
    metrics: Exposition
    is_current: bool = True


class Refresher:
    def __init__(self, source: CardSource, tables: Tables) -> None:
        self._source = source
        self.tables = tables
        self.settled = threading.Event()
        self._rendered_from: object = None
        self._judged: Card | None = None
        self._card_metrics = Part()
        self._health: dict[str, Health] = {}
        self._published = Published(None, Exposition(Part(), health_series({}).text()))
        self._published_at = time.monotonic()

    def start(self) -> None:
        self._source.start()
        threading.Thread(target=self._loop, name="refresh", daemon=True).start()

    def current(self) -> Published:
        """If the loop has died or stalled, only the word that every collector is failing."""
        if time.monotonic() - self._published_at <= STALE_SECONDS:
            return self._published
        health = {name: each._replace(success=False) for name, each in self._health.items()}
        return Published(None, Exposition(Part(), health_series(health).text()), is_current=False)

    def refresh(self) -> None:
        is_settled = self._source.is_settled()
        card, self._health, limits = self._source.snapshot()
        today = datetime.date.today()
        if (card, limits, today) != self._rendered_from:
            self._judged = judge(card, self.tables, today) if card else None
            series = card_series(self._judged, self.tables, today, limits) if self._judged else None
            self._card_metrics = Part.of(series.text()) if series else Part()
            self._rendered_from = (card, limits, today)
        self._published = Published(self._judged, Exposition(self._card_metrics, health_series(self._health).text()))
        self._published_at = time.monotonic()
        if is_settled:
            self.settled.set()

    def _loop(self) -> None:
        trim_at = time.monotonic() + _TICK_SECONDS
        while True:
            began = time.monotonic()
            try:
                self.refresh()
            except Exception:
                _log.exception("refreshing the card failed")
            if began >= trim_at:
                trim_at = began + _TRIM_SECONDS
                heap.trim()
            # However fast containers come and go, rendering takes at most a third of a core.
            time.sleep(min(max(_SHORTEST_PAUSE_SECONDS, 2 * (time.monotonic() - began)), 1.0))
            self._source.wait(_TICK_SECONDS)
