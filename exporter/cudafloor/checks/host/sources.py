"""Whether a host's facts could be collected at all."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Gap
from cudafloor.checks.situation import HostSituation
from cudafloor.knowledge.gap_causes import GapCause, Link

_LINK_OF_COLLECTOR = {"pci": Link.GPU, "nvml": Link.GPU, "fabric_manager": Link.FABRIC, "workloads": Link.WORKLOADS}


def collectors_work(situation: HostSituation) -> Iterator[Gap]:
    host = situation.host
    for name in host.errors:
        yield Gap.of(
            _LINK_OF_COLLECTOR.get(name, Link.KERNEL_MODULE),
            GapCause.COLLECTOR_FAILED,
            collector=name,
            error=host.nvml_error if name == "nvml" else None,
            needs_root=name == "workloads",
        )


def host_is_real(situation: HostSituation) -> Iterator[Gap]:
    if situation.host.assumed:
        yield from (Gap.of(link, GapCause.HOST_ASSUMED) for link in (Link.KERNEL_MODULE, Link.GPU, Link.FABRIC))


def workloads_are_known(situation: HostSituation) -> Iterator[Gap]:
    if not situation.knows_workloads and "workloads" not in situation.host.errors:
        yield Gap.of(Link.WORKLOADS, GapCause.WORKLOADS_UNKNOWN)
