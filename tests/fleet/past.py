"""A fleet's past, as its exporters would have served it, for a real Prometheus to hold."""

import contextlib
import json
import time

from cudafloor import parse_card
from cudafloor.fleet.prometheus.client import Client
from cudafloor.fleet.prometheus.connection import Connection
from cudafloor.metrics.from_health import health_series
from cudafloor.system.health import Health
from tests.support.cards import H100, exposition
from tests.support.exporter import Metrics
from tests.support.prometheus import backfill, started, victoria_metrics

R570, R580 = "570.133.20", "580.95.05"
CU12 = {"name": "old", "image": "cu12:1", "runtime": "docker", "cuda": "12.8"}
CU13 = {"name": "new", "image": "cu13:1", "runtime": "docker", "cuda": "13.0"}
_COMPAT = {"driver": "575.57.08", "active": True, "activation": "forced", "branches": [570]}
FORCED_COMPAT = CU12 | {"image": "compat:1", "compat": _COMPAT}
UNREADABLE = {"name": "odd", "image": "odd:1", "runtime": "docker", "error": "its files did not answer"}
SERVERS = ("prometheus", "victoria-metrics")
COLLECTORS = ("driver", "nvml", "workloads")


def node(driver, *workloads, **host):
    host = {"driver": driver, "gpus": [H100, H100], "fabric_manager": {"required": False}} | host
    return {"format": 1, "host": host, "workloads": list(workloads)}


def as_format_1(metric, labels, *rest):
    return metric, labels | ({"card_format": "1"} if "card_format" in labels else {}), *rest


class Past:
    """Times are given as seconds before `now`."""

    def __init__(self, on_the_hour=False):
        """A subquery's steps fall on whole minutes, so what depends on them needs `on_the_hour`."""
        self.now = int(time.time()) - 1
        self.now -= self.now % 3600 if on_the_hour else 0
        self.samples = []

    def scrape(self, name, card, *agos, collected=None, edit=None, **target):
        """`collected(collector, ago)` is how long ago that data is from; `edit` may change or drop a sample."""
        target = {"job": "cudafloor", "instance": name, **target}
        card = parse_card(json.dumps(card)) if isinstance(card, dict) else card
        stored = (
            [s for s in Metrics(exposition(card)).samples if "_card_" in s.name or "_in_use" in s.name] if card else []
        )
        for ago in agos:
            health = {
                each: Health(
                    bool(card) and each not in card.host.errors,
                    last_success=self.now - (collected(each, ago) if collected else ago + 1),
                )
                for each in COLLECTORS
            }
            own = Metrics(health_series(health).text().decode()).samples
            for metric, labels, value in [("up", {}, 1), *(sample[:3] for sample in stored + own)]:
                sample = (metric, labels | target, value, self.now - ago)
                if sample := edit(*sample) if edit else sample:
                    self.samples.append(sample)

    def failed_scrape(self, name, *agos, **target):
        self.samples += [("up", {"job": "cudafloor", "instance": name, **target}, 0, self.now - ago) for ago in agos]

    def watched_since(self, ago):
        """Each node's exporter was scraped then too, so that its history is long enough for a downgrade."""
        targets = {tuple(labels.items()) for name, labels, *_ in self.samples if name == "cudafloor_card_host"}
        self.samples += [("cudafloor_card_host", dict(labels), 0, self.now - ago) for labels in targets]

    @contextlib.contextmanager
    def served(self, folder, server="prometheus"):
        if server == "prometheus":
            backfill(folder, self.samples)
        with started(folder, {}) if server == "prometheus" else victoria_metrics(folder, self.samples) as running:
            self.url = running.url
            yield self

    def client(self):
        return ClientAt(self.url, self.now)


class ClientAt(Client):
    """Asks as of one moment, however long the tests take."""

    def __init__(self, url, now):
        super().__init__(Connection(url))
        self._now = now
        self.queries = []

    def now(self):
        return self._now

    def _request(self, path, form, kind):
        self.queries.append(form)
        return super()._request(path, form, kind)


def without(text):
    """An `edit` that drops the series with that in their name."""
    return lambda *sample: None if text in sample[0] else sample
