"""How new a CUDA a driver supports."""

from __future__ import annotations

from typing import NamedTuple

from cudafloor.facts.host import Host, Platform
from cudafloor.facts.versions import CudaVersion, DriverVersion
from cudafloor.knowledge.tables import Tables


class DriverSupport(NamedTuple):
    """A libcuda: the host's, or a forward-compatibility library that stands in for it."""

    version: DriverVersion
    cuda: CudaVersion | None
    exact: bool
    """False for a branch beyond the table, where `cuda` is only a lower bound."""
    reported: CudaVersion | None
    """The CUDA version that the driver itself reports."""

    def lacks(self, cuda: CudaVersion) -> bool:
        """Whether it is certain that this CUDA is too new."""
        return self.exact and self.cuda is not None and self.cuda < cuda


def support_of(version: DriverVersion, reported: CudaVersion | None, tables: Tables) -> DriverSupport:
    # The table goes first, since NVML answers for whichever libcuda it happens to find.
    listed = tables.cuda_of(version.branch)
    if listed and tables.covers(version.branch):
        return DriverSupport(version, listed, True, reported)
    return DriverSupport(version, reported or listed, reported is not None, reported)


def host_support(host: Host, tables: Tables) -> DriverSupport | None:
    """None without a driver, and on Jetson, whose version numbers are not branches."""
    if not host.driver or host.platform is Platform.JETSON:
        return None
    return support_of(host.driver, host.driver_cuda, tables)
