"""One list of GPUs from three views of them: the bus, the kernel module and NVML."""

from __future__ import annotations

import os
from typing import NamedTuple

from msgspec.structs import asdict, replace

from cudafloor.facts.host import UNBOUND, Gpu
from cudafloor.host.nvml import NO_DEVICES, Answer
from cudafloor.host.pci import Bus, PciGpu
from cudafloor.inputs.text import printable
from cudafloor.system.paths import Paths, names_in, read_text

_FELL_OFF = "fell off the bus"


class Inventory(NamedTuple):
    gpus: tuple[Gpu, ...]
    counted: bool
    on_bus: int


class GpuLister:
    def __init__(self, paths: Paths, remembers: bool) -> None:
        """With `remembers`, a GPU that was once on the bus is reported as lost when it disappears."""
        self._paths = paths
        self._remembers = remembers
        self._seen: dict[str, Gpu] = {}
        self._lost: dict[str, Gpu] = {}
        """As of NVML's last answer. They stay lost until it shows them working."""
        self._described: dict[str, Gpu | None] = {}
        self._described_for: object = None

    def inventory(self, bus: Bus, nvml: Answer | None, driver_state: object) -> Inventory:
        known = self._known_to_module(driver_state)
        excluded = {address for address, gpu in known.items() if gpu is None}
        devices = {device.address: device for device in bus.gpus if device.address not in excluded}
        listed = {address: gpu for address, gpu in known.items() if gpu}
        gpus = {address: _on_bus(device, listed.get(address)) for address, device in devices.items()}
        counted = nvml is not None and nvml.error is None
        extra: list[Gpu] = []
        if nvml and counted:
            extra = _with_nvml(gpus, devices, nvml.gpus)
            # NVML leaves out the GPUs that a cgroup keeps from us. That is not their fault.
            if hidden := [a for a, gpu in gpus.items() if gpu.index is None and self._is_denied(gpu)]:
                gpus |= {address: replace(gpus[address], lost=None) for address in hidden}
                counted = False
            self._lost = {address: gpu for address, gpu in gpus.items() if gpu.lost}
        elif nvml and nvml.error == NO_DEVICES and known:  # fall back to the kernel module's own list
            gpus |= {a: _unlisted(gpu, devices[a]) for a, gpu in gpus.items() if a not in listed}
            counted = True
        elif nvml:
            self._lost = {address: gpu for address, gpu in self._lost.items() if address in gpus}
            gpus |= self._lost
        if bus.gpus or self._seen:
            gone = (self._seen | listed).items()
            present = {*gpus, *bus.passed_through, *excluded, *(_address(gpu.pci_bus_id) for gpu in extra)}
            gpus |= {a: replace(gpu, index=None, lost=_FELL_OFF) for a, gpu in gone if a not in present}
        if self._remembers:
            self._seen |= {a: replace(gpu, persistence_mode=None, fabric_state=None) for a, gpu in gpus.items()}
        on_bus = sum(device.responds for device in devices.values())
        in_order = (*(gpus[address] for address in sorted(gpus)), *extra)
        return Inventory(tuple(map(self._with_new_instances, in_order)), counted, on_bus)

    def _with_new_instances(self, gpu: Gpu) -> Gpu:
        """NVML's answer may be minutes old, and leaves out the instances that we may not use. procfs lists them all.

        Source: "Device Nodes and Capabilities" in https://docs.nvidia.com/datacenter/tesla/mig-user-guide/
        """
        if not gpu.mig_mode or gpu.has_mig_instance:
            return gpu
        top = f"{self._paths.procfs}/driver/nvidia/capabilities/gpu{gpu.minor}/mig"
        is_listed = any(name.startswith("ci") for instance in names_in(top) for name in names_in(f"{top}/{instance}"))
        return replace(gpu, has_mig_instance=True) if is_listed else gpu

    def _is_denied(self, gpu: Gpu) -> bool:
        node = f"/dev/nvidia{gpu.minor}"
        return gpu.minor is not None and os.path.exists(node) and not os.access(node, os.R_OK | os.W_OK)

    def _known_to_module(self, driver_state: object) -> dict[str, Gpu | None]:
        """None for a GPU that was excluded on purpose. Read only on a change: a read can log a kernel error."""
        top = f"{self._paths.procfs}/driver/nvidia/gpus"
        addresses = sorted(names_in(top))
        if (driver_state, addresses) != self._described_for:
            self._described_for = (driver_state, addresses)
            self._described = {a.lower(): _described(a, read_text(f"{top}/{a}/information")) for a in addresses}
        return self._described


def _described(address: str, information: str | None) -> Gpu | None:
    lines = (line.partition(":") for line in (information or "").splitlines())
    fields = {key.strip(): printable(value.strip(), 200) for key, _, value in lines}
    if fields.get("GPU Excluded") == "Yes":
        return None
    name, uuid, minor = fields.get("Model"), fields.get("GPU UUID", "?"), fields.get("Device Minor", "")
    return Gpu(
        name=None if name == "Unknown" else name,
        uuid=None if "?" in uuid else uuid,
        pci_bus_id=_bus_id(address),
        minor=int(minor) if minor.isdecimal() else None,
    )


def _on_bus(device: PciGpu, described: Gpu | None) -> Gpu:
    bound_to = None if device.driver == "nvidia" else device.driver or UNBOUND
    gpu = described or Gpu(pci_bus_id=_bus_id(device.address), bound_to=bound_to)
    lost = None if device.responds else _FELL_OFF
    return replace(gpu, pci_device_id=device.device_id, has_outputs=device.is_vga or None, lost=lost)


def _with_nvml(gpus: dict[str, Gpu], devices: dict[str, PciGpu], answered: tuple[Gpu, ...]) -> list[Gpu]:
    """Fills in `gpus` from NVML, and returns the GPUs that NVML lists but that match none on the bus."""
    unplaced = [gpu for gpu in answered if _address(gpu.pci_bus_id) not in gpus]
    placed = {_address(gpu.pci_bus_id): gpu for gpu in answered}
    # A lost GPU often has no address, so it is matched to a bus device that no other GPU has: first, the driver's own.
    for address, gpu in sorted(gpus.items(), key=lambda item: item[1].bound_to is not None):
        if match := placed.get(address) or (unplaced.pop(0) if unplaced else None):
            known = {key: value for key, value in asdict(match).items() if value is not None}
            gpus[address] = replace(gpu, bound_to=None, **known)
        else:
            gpus[address] = _unlisted(gpu, devices[address])
    return unplaced


def _unlisted(gpu: Gpu, device: PciGpu) -> Gpu:
    why = "is not listed by the driver" if device.driver in (None, "nvidia") else f"is bound to {device.driver}"
    return replace(gpu, lost=gpu.lost or why)


def _bus_id(address: str) -> str:
    """As NVML and dcgm-exporter spell it, so that series join."""
    domain, _, rest = address.partition(":")
    return f"{domain:0>8}:{rest}".upper()


def _address(bus_id: str | None) -> str:
    """As sysfs spells it."""
    domain, _, rest = (bus_id or "").lower().partition(":")
    return f"{domain.lstrip('0'):0>4}:{rest}"
