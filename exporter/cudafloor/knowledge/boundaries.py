"""The drivers and GPUs at which a verdict can change. Between two of them, the verdict is the same.

A rule that compares a driver or a compute capability with a new kind of value must add that value here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from cudafloor.facts.versions import Capability, DriverVersion
from cudafloor.facts.workload import Workload
from cudafloor.knowledge.tables import Tables


def listed_branches(tables: Tables) -> list[int]:
    return sorted({row.branch for row in tables.cuda if row.branch} | {row.branch for row in tables.branches})


def listed_drivers(tables: Tables) -> list[DriverVersion]:
    """Every branch and every floor, oldest first."""
    floors = {row.floor for row in tables.cuda if row.floor}
    return sorted(floors | {DriverVersion(str(branch)) for branch in listed_branches(tables)})


def listed_capabilities(tables: Tables) -> list[Capability]:
    chips = {row.capability for row in tables.pci_ids} | {row.capability for row in tables.models}
    return sorted(chips | {row.since for row in tables.architectures})


def first_release(version: DriverVersion) -> DriverVersion:
    """A bare branch compares above its releases. This gives the lowest version that is in it."""
    return DriverVersion(f"{version}.0") if version.is_bare else version


def driver_boundaries(workload: Workload, tables: Tables) -> list[DriverVersion]:
    """Oldest first, and none is a bare branch."""
    boundaries = {first_release(version) for version in listed_drivers(tables)}
    for version in filter(None, map(DriverVersion.maybe, _drivers_named(workload, tables))):
        branch, minor, revision = first_release(version).parts
        around = [f"{branch}.0", f"{branch + 1}.0"]
        if not version.is_bare:
            around += [str(version), f"{branch}.{minor}.{revision + 1}"]
        boundaries.update(filter(None, map(DriverVersion.maybe, around)))
    return sorted(boundaries)


def capability_boundaries(workload: Workload, tables: Tables) -> list[Capability]:
    """Oldest first, from the oldest that the tables list."""
    listed = listed_capabilities(tables)
    boundaries = {*listed, *(row.oldest_gpu for row in tables.cuda if row.oldest_gpu)}
    boundaries.update(oldest.capability for row in tables.packages for oldest in row.oldest_gpus)
    boundaries.update(oldest.capability for row in tables.libraries for oldest in row.oldest_gpus)
    boundaries.update(
        edge for row in tables.library_defects for each in row.capabilities for edge in (each, each.following)
    )
    if workload.require:  # it can name a brand, and a capability that follows a model's has none
        boundaries.update(row.capability.following for row in tables.models)
    for named in filter(None, map(Capability.maybe, set(_capabilities_named(workload)))):
        boundaries |= {named, named.following, Capability(f"{named.major}.9").following}
    return sorted(capability for capability in boundaries if capability >= listed[0])


def _drivers_named(workload: Workload, tables: Tables) -> Iterator[str]:
    yield str(max(row.branch or 0 for row in tables.cuda))
    yield from (str(branch) for row in tables.architectures for branch in (row.first_branch, row.last_branch))
    for defect in (row for row in tables.defects if row.when == "always"):
        yield from map(str, (*defect.drivers, defect.before))
    yield from (".".join(parts) for parts in _required(workload, "driver", length=3))
    for bundle in workload.bundles:
        floors = (bundle.nvenc_driver, *(tables.package(package.name).oldest_driver for package in bundle.packages))
        yield from map(str, filter(None, floors))
    for compat in (bundle.compat for bundle in workload.bundles if bundle.compat):
        # Such a library accepts some branches and refuses their neighbours.
        yield from map(str, (compat.driver, *(compat.branches or ()), *listed_branches(tables)))


def _capabilities_named(workload: Workload) -> Iterator[str]:
    yield from (".".join(parts) for parts in _required(workload, "arch", length=2))
    for bundle in workload.bundles:
        for kernels in (*bundle.kernels, *(each for package in bundle.packages for each in package.kernels)):
            yield from (str(target.capability) for target in (*(kernels.cubin or ()), *(kernels.ptx or ())))


def _required(workload: Workload, fact: str, length: int) -> Iterator[list[str]]:
    """The numbers that NVIDIA_REQUIRE_* compares a fact with, each as that many parts."""
    expressions = " ".join(workload.require.expressions if workload.require else ())
    for number in set(re.findall(rf"(?i){fact}[<>=!]+([\d.]+)", expressions)):
        yield [*filter(None, number.split(".")), "0", "0"][:length]
