"""Gives a real Prometheus a day of a fleet's one-minute scrapes, through its remote-write receiver."""

from __future__ import annotations

import functools
import struct
import time
from collections.abc import Callable, Iterator

import requests

from tests.fleet.past import as_format_1
from tests.support.cards import H100, card, exposition
from tests.support.exporter import Metrics

PODS, _IMAGES = 20, 50
_DRIVERS = ("570.133.20", "570.86.15", "580.65.06", "580.95.05")
_COLLECTORS = ("driver", "pci", "nvml", "fabric_manager", "workloads")
_STEP, _BATCH, _AHEAD = 60, 1800, 540  # Prometheus takes samples up to ten minutes ahead
_BRANDS = ("unknown", "grid", "tesla", "nvidia", "quadro", "quadrortx", "nvidiartx", "vapps", "vpc", "vcs", "vws")
_REQUIRE = " ".join(f"brand={b},driver>={d},driver<{d + 1}" for d in (470, 535, 550, 560, 565) for b in _BRANDS)


def fill(url: str, nodes: int, replaced: int = 0, is_old: bool = False) -> None:
    """On each node, `replaced` of the pods give way to new ones every two hours. `is_old` is for 0.2.0."""
    now = int(time.time())
    for began in range(now - 86400, now + _AHEAD, _BATCH):
        times = range(began, min(began + _BATCH, now + _AHEAD), _STEP)
        points = {name: _points(times, value) for name, value in _VALUES.items()}
        generation = min((began - now + 86400) // 7200, 11)
        for first in range(0, nodes, 100):
            series = (
                each for n in range(first, min(first + 100, nodes)) for each in _series(n, replaced, generation, is_old)
            )
            body = b"".join(_field(1, labels + points[kind]) for labels, kind in dict.fromkeys(series))
            snappy = _varint(len(body)) + bytes([63 << 2]) + struct.pack("<I", len(body) - 1) + body  # one literal
            requests.post(f"{url}/api/v1/write", data=snappy, timeout=120).raise_for_status()


_VALUES: dict[str, Callable[[int], float]] = {"one": lambda _: 1, "count": lambda _: PODS, "time": lambda at: at - 1}


def _series(node: int, replaced: int, generation: int, is_old: bool) -> Iterator[tuple[bytes, str]]:
    target = {"job": "cudafloor", "instance": f"gpu-{node:04}.example:10835"}
    for pod in range(PODS):
        name = f"ml/job-{node}-{pod}-{generation if pod < replaced else 0}/main"
        for metric, labels in _stored(node % 8, (node * 7 + pod % 10) % _IMAGES, is_old):
            named = {"card_workload": name} if metric.endswith("workload") else {}
            yield _labels(metric, labels | target | named), "count" if metric.endswith("host") else "one"
    yield _labels("cudafloor_build_info", target), "one"
    for collector in _COLLECTORS:
        yield _labels("cudafloor_collector_last_success_timestamp_seconds", target | {"collector": collector}), "time"


@functools.cache
def _stored(kind: int, image: int, is_old: bool) -> list[tuple[str, dict[str, str]]]:
    gpus = [H100 | {"name": ("H100", "H200")[kind // 4]}] * 8
    code = {"cubin": ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100"], "ptx": ["compute_120"], "ptx_isa": "8.7"}
    workload = {
        "runtime": "kubernetes",
        "namespace": "ml",
        "image": f"registry.example/team/app-{image}:v7",
        "cuda": ("12.4", "12.8", "13.0")[image % 3],
        "framework": "torch",
        "framework_version": f"2.{image}.0",
        "gpus": [0],
        "kernels": [{"library": f"lib{number}.so", **code} for number in range(4)],
        "require": {"expressions": [f"cuda>=12.4 {_REQUIRE}"], "enforced": True},
    }
    host = {"driver": _DRIVERS[kind % 4], "gpus": gpus, "fabric_manager": {"required": False}}
    samples = [each[:3] for each in Metrics(exposition(card(host, workload))).samples if "_card_" in each.name]
    return [(name, labels) for name, labels, _ in (as_format_1(samples) if is_old else samples)]


def _labels(metric: str, labels: dict[str, str]) -> bytes:
    return b"".join(_label(*pair) for pair in sorted((labels | {"__name__": metric}).items()) if pair[1])


@functools.cache
def _label(name: str, value: str) -> bytes:
    return _field(1, _field(1, name.encode()) + _field(2, value.encode()))


def _points(times: range, value: Callable[[int], float]) -> bytes:
    return b"".join(_field(2, b"\x09" + struct.pack("<d", value(at)) + b"\x10" + _varint(at * 1000)) for at in times)


def _field(number: int, content: bytes) -> bytes:
    """Of a protobuf message."""
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
