"""The kernel that a node boots next, and its NVIDIA module. `None` means "not known" unless a field says otherwise."""

from __future__ import annotations

from cudafloor.facts.value import Value, Word
from cudafloor.facts.versions import DriverVersion


class ModuleState(Word):
    PRESENT = "present"
    ABSENT = "absent"
    DANGLING = "dangling"
    """modules.dep lists it, but the file, or the target of its link, is gone."""
    NO_UVM = "no_uvm"
    """The driver is there without nvidia-uvm, which CUDA needs and the running kernel has."""


class Builder(Word):
    """A service that builds missing modules while the node boots."""

    DKMS = "dkms"
    AKMODS = "akmods"


class NextBoot(Value, frozen=True):
    kernel: str | None = None
    """Its release, as `uname -r` will print it."""
    is_running: bool = False
    module: ModuleState | None = None
    module_version: DriverVersion | None = None
    has_headers: bool | None = None
    builder: Builder | None = None
    """None: nothing will build the module at boot."""
    builder_version: DriverVersion | None = None
    """The driver that `builder` has the source of."""
