"""GPUs by the names that people use, and by their PCI ids."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from msgspec.structs import replace

from cudafloor.facts.host import UNBOUND, Flavor, Gpu, Host
from cudafloor.facts.versions import Capability, Target
from cudafloor.inputs.errors import InputError
from cudafloor.knowledge.tables import Models, Tables

_NOT_PART_OF_A_MODEL = {"nvidia", "geforce", "tesla", "gtx", "rtx"}
# The smallest chips of a generation have numbers that end in 7 or 8: the GT 710 has a GK208, and the T400 a TU117.
_ENTRY_LEVEL_CHIP = re.compile(r"[A-Z]{2}\d\d[78]\b")
# A PCI id below this that the table lacks is of Fermi or an earlier generation, which no listed driver runs.
_FIRST_ID_AFTER_FERMI = "1280"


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


def compute_gpus(host: Host, tables: Tables) -> tuple[Gpu, ...]:
    """Return the host's GPUs, without its display cards."""
    return tuple(gpu for gpu in host.gpus or () if not is_display_card(gpu, host, tables))


def is_display_card(gpu: Gpu, host: Host, tables: Tables) -> bool:
    """Return whether the driver does not run this GPU, and nobody means it to. In doubt, it is a compute GPU."""
    if not _is_idle_vga(gpu, host, tables):
        return False
    gpus = host.gpus or ()
    others = [each for each in gpus if not _is_idle_vga(each, host, tables)]
    if host.gpus_expected is not None and host.gpus_expected <= sum(not each.lost for each in others):
        return True
    if any(each.pci_device_id == gpu.pci_device_id for each in others):
        return False
    if _is_entry_level(gpu, tables):
        return bool(host.gpus_passed_through) or not all(_is_entry_level(each, tables) for each in gpus)
    if sum(each.pci_device_id == gpu.pci_device_id for each in gpus) > 1:
        return False
    working = [each for each in others if each.bound_to is None and not _is_entry_level(each, tables)]
    if gpu.bound_to not in (None, UNBOUND) or _is_too_old(gpu, host, tables):
        return bool(working)
    return any(not each.has_outputs and _is_of_earlier_generation(gpu, each) for each in working)


def last_branch_for(host: Host, tables: Tables) -> int | None:
    """Return the last driver branch that supports all of the host's usable GPUs, or None if no branch is the last."""
    capabilities = (gpu.compute_capability for gpu in compute_gpus(host, tables) if not gpu.lost)
    rows = (tables.architecture(capability) for capability in capabilities if capability)
    return min((row.last_branch for row in rows if row and row.last_branch), default=None)


def _is_idle_vga(gpu: Gpu, host: Host, tables: Tables) -> bool:
    """Return whether it could drive a monitor, and the driver has not taken it. One that broke in use was taken."""
    is_refused = bool(gpu.lost) and _is_too_old(gpu, host, tables)
    return bool(gpu.has_outputs) and (gpu.bound_to is not None or is_refused)


def _is_too_old(gpu: Gpu, host: Host, tables: Tables) -> bool:
    row = tables.architecture(gpu.compute_capability) if gpu.compute_capability else None
    if not row or not host.driver:
        return False
    if row.flavor is Flavor.PROPRIETARY and host.module_flavor is Flavor.OPEN:
        return True
    return row.last_branch is not None and host.driver.branch > row.last_branch


def _is_entry_level(gpu: Gpu, tables: Tables) -> bool:
    if not gpu.has_outputs or not gpu.pci_device_id:
        return False
    if row := tables.pci_chip(gpu.pci_device_id):
        return bool(_ENTRY_LEVEL_CHIP.match(row.chip))
    return gpu.pci_device_id.lower() < _FIRST_ID_AFTER_FERMI


def _is_of_earlier_generation(gpu: Gpu, other: Gpu) -> bool:
    own, others = gpu.compute_capability, other.compute_capability
    return own is not None and others is not None and own.major < others.major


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
