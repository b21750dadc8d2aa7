"""The rows of defects.yml."""

from __future__ import annotations

from typing import Literal

from cudafloor.facts.host import Flavor
from cudafloor.facts.versions import Capability, DriverVersion
from cudafloor.knowledge.tables.packages import Release, is_at_least
from cudafloor.knowledge.tables.row import Row


class Defect(Row, frozen=True):
    """A fault of some driver releases, and the nodes on which it shows."""

    name: str
    problem: str
    fix: str = "Use another release."
    drivers: tuple[DriverVersion, ...] = ()
    before: DriverVersion | None = None
    when: Literal["always", "mig", "mixed_mig", "accounting"] = "always"
    flavor: Flavor | None = None
    min_gpus: int = 1

    def is_in(self, driver: DriverVersion) -> bool:
        """A bare branch represents its newest release, so it has only the defects that are listed for the branch."""
        if self.before and driver.branch == self.before.branch and driver < self.before:
            return True
        return any(listed.branch == driver.branch if listed.is_bare else listed == driver for listed in self.drivers)


class LibraryDefect(Row, frozen=True):
    """A fault of some releases of a CUDA library, and the GPUs on which it shows."""

    name: str
    library: Literal["cudnn", "nccl"]
    since: Release
    fixed_in: Release
    capabilities: tuple[Capability, ...]
    problem: str
    min_gpus: int = 1

    def is_in(self, version: str) -> bool:
        return is_at_least(version, self.since) and not is_at_least(version, self.fixed_in)
