"""GPUs by the names that people use, and by their PCI ids."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from msgspec.structs import replace

from cudafloor.facts.host import Gpu, Host
from cudafloor.facts.versions import Capability, Target
from cudafloor.inputs.errors import InputError
from cudafloor.knowledge.tables import Models, Tables

_NOT_PART_OF_A_MODEL = {"nvidia", "geforce", "tesla", "gtx", "rtx"}


def gpu_named(text: str, tables: Tables) -> Gpu:
    """`H100`, `rtx 4090`, `NVIDIA A100-SXM4-80GB`, `9.0` or `sm_90`."""
    target = Target.maybe(re.sub(r"(?i)^\s*sm(?=\d)", "sm_", text))
    if capability := target.capability if target else Capability.maybe(text):
        return _of_no_model(capability)
    models = {"".join(_words(gpu.label)): gpu for gpu in reversed(listed_models(tables))}
    # The longest run of leading words wins: what follows is memory size or form factor.
    words = _words(text)
    for length in range(len(words), 0, -1):
        if gpu := models.get("".join(words[:length])):
            return gpu
    nearest = difflib.get_close_matches("".join(words), models, n=4, cutoff=0)
    raise InputError(
        f"unknown GPU {text[:40]!r}; the nearest are {', '.join(models[key].label for key in nearest)}."
        " A compute capability such as 9.0 works too"
    )


def listed_models(tables: Tables) -> list[Gpu]:
    """In the order of the table, where an operator's rows come first."""
    return _gpus_of(tables.models)


def data_centre_models(tables: Tables) -> list[Gpu]:
    """Return the models that servers have, oldest first."""
    return _gpus_of(sorted((row for row in tables.models if row.data_centre), key=lambda row: row.capability))


def typical_gpu(capability: Capability, tables: Tables) -> Gpu:
    """The first model of that capability, which in the built-in table is one for data centres."""
    models = (gpu for gpu in listed_models(tables) if gpu.compute_capability == capability)
    return next(models, _of_no_model(capability))


def with_pci_capabilities(host: Host, tables: Tables) -> Host:
    """NVML cannot see a GPU that the driver refuses, but its PCI id still gives its generation."""

    def described(gpu: Gpu) -> Gpu:
        chip = tables.pci_chip(gpu.pci_device_id) if gpu.pci_device_id else None
        if gpu.compute_capability or not chip:
            return gpu
        return replace(gpu, compute_capability=chip.capability, name=gpu.name or f"NVIDIA {chip.chip}")

    return replace(host, gpus=host.gpus and tuple(map(described, host.gpus)))


def _gpus_of(rows: Iterable[Models]) -> list[Gpu]:
    return [Gpu(name=name, compute_capability=row.capability, brand=row.brand) for row in rows for name in row.names]


def _of_no_model(capability: Capability) -> Gpu:
    return Gpu(name=f"{capability.sm} GPU", compute_capability=capability)


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(rtx|gtx)(?=\w)|(?<=\d)(?=ti\b|super\b)", r"\1 ", name.lower())
    return [word for word in re.findall(r"[a-z0-9]+", spaced) if word not in _NOT_PART_OF_A_MODEL]


def is_rack_scale(gpu: Gpu) -> bool:
    """Whether its switches, and so its Fabric Manager, are in trays of their own."""
    return bool(re.search(r"\bGB[23]00\b", gpu.name or ""))
