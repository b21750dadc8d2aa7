"""A change of driver as one transaction. The solver says what it does, and both of its sides are recorded once."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..programs import StepError
from . import driver_set, prebuilt
from .driver_set import SystemPackage, Wish
from .package_manager import POOL, NotFetched, PackageManager, SavedSet, Solution

_ENABLED = Path("/etc/systemd/system")


@dataclasses.dataclass(frozen=True)
class Driver:
    """The driver that is installed."""

    version: str
    packages: list[SystemPackage]
    kernel_metapackages: list[SystemPackage]
    """With prebuilt modules, those that would bring a kernel that has none."""

    @property
    def to_hold(self) -> list[SystemPackage]:
        return [*self.packages, *self.kernel_metapackages]


def present_driver(manager: PackageManager, installed: Sequence[SystemPackage], nvml: str | None) -> Driver | None:
    """Its version is that of the package that owns NVML."""
    owner = manager.owner(nvml) if nvml else None
    version = next((package.driver for package in installed if package.name == owner), None)
    if not version:
        return None
    packages = driver_set.members(installed, version)
    return Driver(version, packages, prebuilt.kernel_metapackages(installed, packages))


class Solved(NamedTuple):
    """The two sides, still without their files."""

    before: SavedSet
    after: SavedSet
    kernel: str
    """The one that is to boot."""


def solve(manager: PackageManager, installed: Sequence[SystemPackage], driver: Driver, wish: Wish) -> Solved:
    manager.check_supported(driver.packages)
    offers = manager.offered()
    try:
        origin = driver_set.choose_origin(driver.packages, offers, wish.version)
    except StepError as error:
        raise StepError("; ".join([str(error), *manager.complaints])) from error
    offered = [package for package in offers if package.origin == origin]
    wanted, leaving = driver_set.counterparts(driver.packages, offered, wish)
    solution = manager.solve(wanted, leaving, wish.version, origin)
    with_module = prebuilt.kernels_with_module(driver.packages)
    kernel = prebuilt.successor(wish.kernel, solution.arriving) if with_module else wish.kernel
    if kernel != wish.kernel:  # the module brings only the kernel's image
        names = [
            *(each.name for each in prebuilt.leading_to(with_module, driver.kernel_metapackages)),
            *prebuilt.parts_for(kernel, wish.kernel, installed),
        ]
        solution = manager.solve([*wanted, *(SystemPackage(name, "") for name in names)], leaving, wish.version, origin)
    driver_set.check_outcome(installed, driver.packages, [*wanted, *solution.arriving], solution.removed, wish.version)
    staying = [*solution.arriving, *(package for package in installed if package.name not in solution.removed)]
    if with_module and kernel not in prebuilt.kernels_with_module(driver_set.members(staying, wish.version)):
        raise StepError(f"driver {wish.version} has no prebuilt module for kernel {kernel}, which boots next")
    before, after = sides_of(installed, wanted, solution, driver.version, wish.version)
    holds = {package.name: package.held for package in driver.kernel_metapackages}
    return Solved(
        dataclasses.replace(before, holds=holds), dataclasses.replace(after, holds=dict.fromkeys(holds, True)), kernel
    )


def sides_of(
    installed: Sequence[SystemPackage], wanted: Sequence[SystemPackage], solution: Solution, old: str, new: str
) -> tuple[SavedSet, SavedSet]:
    """What the solver adds by itself is marked automatic, and what it moves keeps its marks. The driver is held."""
    have = {package.name: package for package in installed}
    after = {package.name: package for package in wanted}
    ours = driver_set.members([*wanted, *solution.arriving], new)
    for package in (package for package in solution.arriving if package.name not in after):
        was = have.get(package.name, SystemPackage("", "", automatic=True))
        after[package.name] = dataclasses.replace(package, automatic=was.automatic, held=was.held or package in ours)
    before = {name: have[name] for name in sorted({*after, *solution.removed}) if name in have}
    return (
        SavedSet(old, list(before.values()), sorted(after.keys() - before.keys())),
        SavedSet(new, [after[name] for name in sorted(after)], sorted(solution.removed)),
    )


def saved(
    manager: PackageManager, before: SavedSet, after: SavedSet, directory: Path, way_back: bool, recorded: Sequence[str]
) -> tuple[SavedSet, SavedSet]:
    """With their files, once it is shown that no enabled service is lost, and that the way back would work.

    The way back of the `recorded` packages is that of an earlier attempt, which has rehearsed it.
    """
    unsaved = [package for package in before.packages if package.name not in recorded]
    try:
        old_files = manager.save(unsaved, directory) if way_back else []
    except NotFetched as error:
        raise StepError(f"there would be no way back: {error}. {manager.way_to_fetch(error.packages)}") from error
    new_files = manager.save(after.packages, directory)
    services = _kept_services(manager, before, after.version, new_files)
    if way_back and not recorded:
        try:
            _check_removals(manager.simulate(before, old_files, (after, new_files)), before)
        except StepError as error:
            raise StepError(f"there would be no way back: {error}") from error
    return (
        dataclasses.replace(before, packages=unsaved, files=[file.name for file in old_files], services=services),
        dataclasses.replace(after, files=[file.name for file in new_files], services=services),
    )


def _kept_services(manager: PackageManager, before: SavedSet, version: str, new_files: Sequence[Path]) -> list[str]:
    enabled = {link.name for link in _ENABLED.glob("*.wants/*.service")}
    owners = {unit: package.name for package in before.packages for unit in manager.units_of(package) & enabled}
    lacking = set(owners)
    for file in sorted(new_files, key=lambda file: file.stat().st_size):  # a large one is slow to list
        if lacking:
            lacking -= manager.units_in(file)
    if lacking:
        unit = min(lacking)
        raise StepError(
            f"installing {version} would drop {unit}, which is enabled and comes with {owners[unit]}. Disable it, or"
            " name the package that has it now in cudafloor_package_renames"
        )
    return sorted(owners)


def _check_removals(removed: Sequence[str], goal: SavedSet) -> None:
    lost = sorted(set(removed) - set(goal.absent))
    if lost:
        raise StepError(f"installing {goal.version} would remove {', '.join(lost)}")


def rehearse(manager: PackageManager, goal: SavedSet) -> SavedSet:
    """Return the goal as it can be installed now.

    A package that needs the present driver may have come since the transaction was recorded. If it is one of the
    driver's own, such as a new kernel's module, it leaves with the rest. So does what a record without a format number
    added, and did not list.
    """
    installed = manager.installed()
    goal = prebuilt.without_removed_kernels(goal, installed)
    own = {package.name for package in installed if driver_set.is_drivers_own(package)}
    removed = manager.simulate(goal, [POOL / file for file in goal.files], None)
    _check_removals([name for name in removed if name not in own], goal)
    return goal


def carry_out(manager: PackageManager, goal: SavedSet) -> None:
    """Does what was recorded, and checks the result."""
    manager.finish_interrupted()
    goal = rehearse(manager, goal)
    manager.install(goal)
    have = manager.installed()
    if goal.holds:
        manager.hold([package for package in have if goal.holds.get(package.name)])
        manager.unhold([package for package in have if goal.holds.get(package.name) is False])
    versions = {(package.name, package.version) for package in have}
    wrong = [f"{p.name} {p.version}" for p in goal.packages if (p.name, p.version) not in versions]
    wrong += [f"{package.name} {package.version}" for package in have if package.name in goal.absent]
    if wrong:
        raise StepError(f"after installing {goal.version}, these are missing or left over: {', '.join(wrong)}")
