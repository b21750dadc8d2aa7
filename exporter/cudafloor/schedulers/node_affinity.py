"""A required node affinity over the labels of NVIDIA's GPU Feature Discovery, 0.15 or newer.

Kubernetes compares a label only as one whole number, ORs the terms and ANDs the expressions of each. So a range of
versions takes several terms: "525.60.13 or newer" is three.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudafloor.schedulers.allowed import AllowedNodes

# https://github.com/NVIDIA/k8s-device-plugin, internal/lm/nvml.go and resource.go
_REVISION = "nvidia.com/cuda.driver-version.revision"
_DRIVER = ("nvidia.com/cuda.driver-version.major", "nvidia.com/cuda.driver-version.minor", _REVISION)
_CAPABILITY = ("nvidia.com/gpu.compute.major", "nvidia.com/gpu.compute.minor")
_ARCHITECTURE = "kubernetes.io/arch"
_HEAD = """affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:"""


class _Range(NamedTuple):
    """Of one label's values, with both ends."""

    lowest: int = 0
    highest: float = math.inf


_Version = tuple[int, ...]
_Term = tuple[_Range, ...]
_Stretch = tuple[int, int]
"""Positions in a list of boundaries: the first, and the one after the last."""


def node_affinity(allowed: AllowedNodes) -> str | None:
    """YAML for a pod's spec. None if no node is allowed."""
    if len(allowed.architectures) > 1:
        return None
    on_cpu = [_expression(_ARCHITECTURE, "In", architecture) for architecture in allowed.architectures]
    if allowed.is_every_node and not on_cpu:  # a term with no expression would match none
        return "affinity: {}"
    terms = list(dict.fromkeys(_terms(allowed)))
    needed = [term for term in terms if not any(other != term and _covers(other, term) for other in terms)]
    lines = []
    for term in needed:
        for expressions in itertools.product(*map(_alternatives, _DRIVER + _CAPABILITY, term)):
            lines.append("      - matchExpressions:")
            lines += (f"        - {expression}" for expression in itertools.chain(*expressions, on_cpu))
    return "\n".join([_HEAD, *lines]) if lines else None


def _terms(allowed: AllowedNodes) -> Iterator[_Term]:
    """For each range of drivers that some GPU allows, all the GPUs that allow it.

    They overlap, so that there are fewer.
    """
    drivers = [driver.parts for driver in allowed.drivers]
    capabilities = [(capability.major, capability.minor) for capability in allowed.capabilities]
    rows = [[allowed.allows(capability, driver) for driver in allowed.drivers] for capability in allowed.capabilities]
    for first, end in sorted({stretch for row in rows for stretch in _stretches(row)}):
        for of_gpus in _stretches([all(row[first:end]) for row in rows]):
            for driver, gpu in itertools.product(_ranges(drivers, (first, end)), _ranges(capabilities, of_gpus)):
                yield driver + gpu


def _stretches(flags: Sequence[bool]) -> Iterator[_Stretch]:
    for is_set, run in itertools.groupby(range(len(flags)), flags.__getitem__):
        positions = list(run)
        if is_set:
            yield positions[0], positions[-1] + 1


def _ranges(boundaries: Sequence[_Version], stretch: _Stretch) -> list[_Term]:
    """The first boundary represents everything older, and the last everything newer."""
    first, end = stretch
    lowest = boundaries[first] if first else (0,) * len(boundaries[0])
    return list(_between(lowest, boundaries[end] if end < len(boundaries) else None))


def _between(lowest: _Version, end: _Version | None) -> Iterator[_Term]:
    """The versions from `lowest` up to, and without, `end`."""
    if not lowest:
        return
    major, rest = lowest[0], lowest[1:]
    if end and end[0] == major:
        yield from ((_Range(major, major), *tail) for tail in _between(rest, end[1:]))
        return
    whole = _Range(major + 1 if any(rest) else major, end[0] - 1 if end else math.inf)
    if whole.lowest <= whole.highest:
        yield (whole, *(_Range() for _ in rest))
    if any(rest):
        yield from ((_Range(major, major), *tail) for tail in _between(rest, None))
    if end and any(end[1:]):
        yield from ((_Range(end[0], end[0]), *tail) for tail in _between((0,) * len(rest), end[1:]))


def _covers(wider: _Term, term: _Term) -> bool:
    return all(a.lowest <= b.lowest and b.highest <= a.highest for a, b in zip(wider, term, strict=True))


def _alternatives(label: str, values: _Range) -> Iterator[list[str]]:
    """The ways in which a label can be in that range, each as the expressions that must all hold."""
    if values == _Range():
        yield []
        return
    if values.lowest == values.highest and not _may_have_leading_zero(label, values.lowest):
        yield [_expression(label, "In", values.lowest)]
        return
    above = [_expression(label, "Gt", values.lowest - 1)] if values.lowest else []
    below = [_expression(label, "Lt", int(values.highest) + 1)] if values.highest < math.inf else []
    yield above + below
    if label == _REVISION and not values.lowest:  # 550.120 has an empty revision, which is not a number
        yield [_expression(label, "In", "")]


def _may_have_leading_zero(label: str, value: int) -> bool:
    """`In` compares text, and the labels keep the zeros of 580.95.05."""
    return label in _DRIVER and value < 10


def _expression(label: str, operator: str, value: int | str) -> str:
    return f"{{key: {label}, operator: {operator}, values: [{json.dumps(str(value))}]}}"
