"""Samples gathered into prometheus-client's families, and written out by it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import generate_latest

from cudafloor.card.text import printable
from cudafloor.metrics.catalogue import Metric

_Labels = tuple[tuple[str, str], ...]


class Series:
    def __init__(self) -> None:
        self._samples: dict[Metric, dict[tuple[_Labels, _Labels], float]] = {}
        self._labels: dict[_Labels, _Labels] = {}
        """One copy of each. The most that a rendering ever takes stays with the process."""

    def add(
        self, metric: Metric, value: float | None, of: Mapping[str, str] | None = None, /, **labels: object
    ) -> None:
        """A value that is not known has no series. `of` holds the labels that name a workload."""
        if value is not None:
            naming = tuple((of or {}).items())
            own = tuple((name, "" if text is None else printable(str(text))) for name, text in labels.items())
            key = self._labels.setdefault(naming, naming), self._labels.setdefault(own, own)
            self._samples.setdefault(metric, {})[key] = float(value)

    def one_of(
        self, metric: Metric, label: str, current: object, states: Iterable[object], of: Mapping[str, str] | None = None
    ) -> None:
        for state in states:
            self.add(metric, state == current, of, **{label: state})

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for metric in Metric:
            if metric in self._samples:
                family = GaugeMetricFamily(metric.full_name, metric.help)
                for (naming, own), value in self._samples[metric].items():
                    family.add_sample(metric.full_name, dict(naming + own), value)
                yield family

    def text(self) -> bytes:
        return b"".join(generate_latest(_Alone(family)) for family in self.collect())


class _Alone(NamedTuple):
    family: GaugeMetricFamily

    def collect(self) -> list[GaugeMetricFamily]:
        return [self.family]
