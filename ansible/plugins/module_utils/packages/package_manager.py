"""What a rollout needs of apt or dnf."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..programs import StepError
from ..state_files import NODE_STATE
from .driver_set import SystemPackage

POOL = NODE_STATE / "packages"


@dataclasses.dataclass(frozen=True)
class SavedSet:
    """One side of a transaction: every package that it touches, as files on the node. It needs no repository."""

    version: str
    packages: list[SystemPackage]
    absent: list[str]
    """The packages that only the other side has."""
    files: list[str] = dataclasses.field(default_factory=list)
    services: list[str] = dataclasses.field(default_factory=list)
    """Enabled units that these packages bring."""
    holds: dict[str, bool] = dataclasses.field(default_factory=dict)
    """Whether each of the kernel's metapackages is held."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> SavedSet:
        return cls(**{**data, "packages": [SystemPackage(**package) for package in data["packages"]]})


class Solution(NamedTuple):
    """What the package manager's solver would do."""

    arriving: list[SystemPackage]
    """New packages, and other versions of those that are installed."""
    removed: list[str]


class NotFetched(StepError):
    """Every package of a set whose file could not be had."""

    def __init__(self, packages: Sequence[SystemPackage], cause: str) -> None:
        listed = ", ".join(f"{package.name} {package.version}" for package in packages)
        super().__init__(f"cannot download {listed} ({cause.rstrip('.')})")
        self.packages = packages


def units_among(listing: str) -> set[str]:
    """The systemd services in a list of a package's files."""
    return set(re.findall(r"/systemd/system/([^/\s]+\.service)\b", listing))


class PackageManager(Protocol):
    complaints: list[str]
    """Why `offered` may lack some of what the repositories have."""

    def installed(self) -> list[SystemPackage]: ...

    def owner(self, path: str) -> str | None:
        """The name of the package that the file belongs to."""

    def offered(self) -> list[SystemPackage]:
        """What the repositories have of NVIDIA's, with the newest of each name first."""

    def check_supported(self, driver: Sequence[SystemPackage]) -> None:
        """Raises StepError if it could not change or hold a driver that is made of those packages."""

    def solve(
        self, wanted: Sequence[SystemPackage], leaving: Sequence[SystemPackage], version: str, origin: str
    ) -> Solution:
        """Keeps the solver to that version of the driver, from that origin. It changes nothing.

        A wanted package without a version is to be the newest.
        """

    def save(self, packages: Sequence[SystemPackage], directory: Path) -> list[Path]:
        """Their files, which are in that directory or were in the pool already. Raises NotFetched."""

    def way_to_fetch(self, packages: Sequence[SystemPackage]) -> str:
        """Return how the operator can get the files of those installed packages into the pool."""

    def units_of(self, package: SystemPackage) -> set[str]:
        """The systemd services of an installed package."""

    def units_in(self, file: Path) -> set[str]: ...

    def simulate(
        self, saved: SavedSet, files: Sequence[Path], start: tuple[SavedSet, Sequence[Path]] | None
    ) -> list[str]:
        """The packages that `install` would remove. With `start`, as if that set had been installed first."""

    def finish_interrupted(self) -> None:
        """Completes what a power cut has left half done, where that would keep `simulate` from working."""

    def install(self, saved: SavedSet) -> None:
        """From any state, also after an interrupted attempt. It restores the marks and the holds too."""

    def hold(self, packages: Sequence[SystemPackage]) -> None: ...

    def unhold(self, packages: Sequence[SystemPackage]) -> None: ...
