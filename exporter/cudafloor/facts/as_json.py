"""The facts as JSON, in which a workload has the keys of its own bundle."""

from __future__ import annotations

import json
from typing import Any

import msgspec
from msgspec.structs import replace

from cudafloor.facts.value import Value
from cudafloor.facts.workload import Bundle, Workload
from cudafloor.inputs.reading import convert


def to_builtins(value: Value) -> dict[str, Any]:
    """Return a host, a workload or a whole node as plain data."""
    data: dict[str, Any] = msgspec.to_builtins(value, enc_hook=str)
    for workload in (data, *(data.get("workloads") or ())):
        workload.update(workload.pop("bundle", {}))
    return data


def compact_json(value: Value) -> str:
    return json.dumps(to_builtins(value), separators=(",", ":"))


def workload_from(data: object) -> Workload:
    """Read a workload from plain data. Raises InputError."""
    return replace(convert(data, Workload), bundle=convert(data, Bundle))
