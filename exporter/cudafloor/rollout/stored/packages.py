"""The two sides of a change of packages, as the node has solved and saved them."""

from __future__ import annotations

import msgspec
from msgspec.structs import replace


class SavedPackage(msgspec.Struct, frozen=True):
    name: str
    version: str
    origin: str = ""
    automatic: bool = False
    held: bool = False
    replaces: tuple[str, ...] = ()


class PackageSet(msgspec.Struct, frozen=True):
    """One side: every package that the change touches. Their files are on the node, so it needs no repository."""

    version: str
    packages: tuple[SavedPackage, ...] = ()
    absent: tuple[str, ...] = ()
    """The packages that only the other side has."""
    files: tuple[str, ...] = ()
    services: tuple[str, ...] = ()
    """Enabled units that these packages bring."""
    holds: dict[str, bool] = {}
    """Whether each of the kernel's metapackages is held, where the driver's modules are prebuilt."""

    @property
    def names(self) -> set[str]:
        """Every package whose state it decides."""
        return {*self.absent, *(package.name for package in self.packages)}

    def extended(self, later: PackageSet) -> PackageSet:
        """Return this way back, with the packages that only a later attempt touches. `later` has only those files."""
        known = self.names
        return replace(
            self,
            packages=(*self.packages, *(package for package in later.packages if package.name not in known)),
            absent=tuple(sorted({*self.absent, *(set(later.absent) - known)})),
            files=tuple(dict.fromkeys((*self.files, *later.files))),
            services=tuple(sorted({*self.services, *later.services})),
            holds=later.holds | self.holds,
        )


class Sides(msgspec.Struct, frozen=True):
    before: PackageSet
    after: PackageSet
    kernel: str = ""
    """The one that is to boot with `after`."""
    can_restore_kernel: bool = False
    """That is not the running one, and a rollback could boot the running one again."""
