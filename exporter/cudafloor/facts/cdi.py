"""A spec of the Container Device Interface, which tells a runtime what to put into a GPU container."""

from __future__ import annotations

from cudafloor.facts.value import Count, Value
from cudafloor.facts.versions import DriverVersion


class CdiSpec(Value, frozen=True):
    """What one of NVIDIA's specs says of the driver that it was written for."""

    path: str = ""
    driver: DriverVersion | None = None
    """The version of the libraries that it mounts."""
    uvm_major: Count | None = None
    missing_file: str | None = None
    """The first file that it names and the host does not have."""
    missing_gpu: str | None = None
    """The first GPU device that it names and the driver does not have."""
    error: str | None = None
    """Why it cannot be parsed."""
    too_new_for_podman: str | None = None
    """Its `cdiVersion`, if the host's Podman cannot read that and has no other spec for its devices."""
    unseen_by_podman: str | None = None
    """The version of the host's Podman, if that does not look in its directory and has no other spec either."""
    clashes_with: str | None = None
    """An earlier file in its directory that defines one of its devices too. Only where Podman is installed."""
    has_old_podman: bool = False
    """The host's Podman cannot read what the host's toolkit writes by default."""
    is_podmans_fallback: bool = False
    """Another spec has replaced it, which Podman cannot use."""
