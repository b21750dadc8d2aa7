"""Which of its GPUs CUDA_VISIBLE_DEVICES leaves a workload.

https://docs.nvidia.com/cuda/cuda-programming-guide/05-appendices/environment-variables.html
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from cudafloor.facts.host import Gpu, Host
from cudafloor.workloads.model.sighting import DeviceChoice

_NUMBER = re.compile(r"\+?\d{1,9}")


def gpus_in_reach(host: Host, minors: Sequence[int], choices: Sequence[DeviceChoice]) -> tuple[str, ...] | None:
    """Return the ids of the GPUs on which to judge a workload, or None if it is not known which they are."""
    present = host.gpus or ()
    by_minor = {gpu.minor: gpu for gpu in present}
    if any(minor not in by_minor for minor in minors):
        return None
    given = [by_minor[minor] for minor in minors]
    candidates = given or [gpu for gpu in present if not gpu.lost]
    has_several_models = len({(gpu.name, gpu.compute_capability) for gpu in candidates}) > 1
    if choices and has_several_models and not any(gpu.mig_mode for gpu in candidates):
        chosen = [_chosen(candidates, choice) for choice in choices]
        if None in chosen:
            return None
        given = [gpu for gpu in candidates if any(gpu in (gpus or ()) for gpus in chosen)] or given
    ids = tuple(gpu.id for gpu in given if gpu.id)
    return ids if ids and len(ids) == len(given) else None


def _chosen(gpus: Sequence[Gpu], choice: DeviceChoice) -> set[Gpu] | None:
    """By default CUDA numbers the fastest GPU first, by an unpublished rule. So both likely orders must agree."""
    by_bus = sorted(gpus, key=lambda gpu: gpu.pci_bus_id or "")
    in_bus_order = _named(by_bus, choice.visible)
    if choice.is_in_pci_order:
        return in_bus_order
    if not all(gpu.compute_capability for gpu in gpus):
        return None
    newest_first = sorted(by_bus, key=lambda gpu: gpu.compute_capability or 0, reverse=True)
    return in_bus_order if _named(newest_first, choice.visible) == in_bus_order else None


def _named(ordered: Sequence[Gpu], visible: str) -> set[Gpu]:
    """CUDA stops at the first entry that names no GPU, or several."""
    named = set()
    for entry in map(str.strip, visible.split(",")):
        if number := _NUMBER.match(entry):
            matching = list(ordered[int(number[0]) :][:1])
        else:
            matching = [gpu for gpu in ordered if entry and (gpu.uuid or "").lower().startswith(entry.lower())]
        if len(matching) != 1:
            break
        named.add(matching[0])
    return named
