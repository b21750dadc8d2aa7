"""Adds what the exporter remembers to a single reading of its node."""

from __future__ import annotations

from msgspec.structs import replace

from cudafloor.facts.host import Host
from cudafloor.facts.node import NodeFacts


def with_remembered(fresh: NodeFacts, exporters: NodeFacts) -> NodeFacts:
    """Return the fresh facts, with the GPUs that have gone, a lasting hang, and the workloads that have failed."""
    host = _host(fresh.host, exporters.host)
    if exporters.workloads is None:
        return NodeFacts(host, fresh.workloads)
    if "workloads" not in exporters.host.errors:  # the exporter has the rights that this command may lack
        host = host.without_workloads()
    by_name = {(each.runtime or "", each.name): each for each in (*(fresh.workloads or ()), *exporters.workloads)}
    return NodeFacts(host, tuple(by_name[key] for key in sorted(by_name)))


def _host(fresh: Host, exporters: Host) -> Host:
    expected = exporters.gpus_expected if fresh.gpus_expected is None else fresh.gpus_expected
    host = replace(
        fresh, gpus_expected=expected, driver_hung=exporters.driver_hung and bool(fresh.without_workloads().errors)
    )
    if fresh.gpus is None or fresh.gpus_expected is not None:  # a count takes the place of any memory
        return host
    lost = {gpu.pci_bus_id: gpu for gpu in exporters.gpus or () if gpu.lost}
    # Only NVML's answer shows that a GPU works again.
    kept = [gpu for gpu in fresh.gpus if fresh.gpus_counted or gpu.pci_bus_id not in lost]
    present = {gpu.pci_bus_id for gpu in kept}
    return replace(host, gpus=(*kept, *(gpu for address, gpu in lost.items() if address not in present)))
