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
