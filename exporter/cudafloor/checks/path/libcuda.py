"""The libcuda that a started workload has loaded, or would."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.host.driver import is_mismatched
from cudafloor.checks.situation import Situation
from cudafloor.facts.path_to_gpu import Libcuda
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.reasons import Reason


def libcuda_is_the_drivers(situation: Situation) -> Iterator[Finding]:
    workload, found, driver = situation.workload, situation.path_to_driver.libcuda, situation.host.loaded_driver
    if found is None or not driver or workload.gpu_in_use:
        return
    if not found:
        yield _not_found(situation).fatal_only_if(workload.has_loaded_runtime)
    elif wrong := [each for each in found if _is_wrong(each, driver)]:
        first = wrong[0]
        yield Finding.of(
            Reason.LIBCUDA_WRONG,
            "stub" if first.stub else "version",
            needed=driver,
            present=first.version,
            path=first.path,
            is_mapped=first.mapped,
            host_is_mismatched=is_mismatched(situation.host),
        ).fatal_only_if(first.mapped and len(wrong) == len(found) and not _may_accept(first, driver))


def _not_found(situation: Situation) -> Finding:
    path = situation.path_to_driver
    if path.libcuda_off_path:
        directory, name = posixpath.split(path.libcuda_off_path[0])
        case = "off_path" if name == "libcuda.so.1" else "no_link"
        return Finding.of(Reason.LIBCUDA_NOT_FOUND, case, directory=directory, file=name)
    if situation.host.has_libcuda is False:
        return Finding.of(Reason.LIBCUDA_NOT_FOUND, "not_on_host")
    if path.libcuda_off_path is None:
        return Finding.of(Reason.LIBCUDA_NOT_FOUND, "not_searched")
    return Finding.of(Reason.LIBCUDA_NOT_FOUND, "no_compute" if path.has_nvml else "not_mounted")


def _is_wrong(library: Libcuda, driver: DriverVersion) -> bool:
    """A forward-compatibility library has rules of its own."""
    return library.stub or bool(library.version and not library.compat and not library.version.could_be(driver))


def _may_accept(library: Libcuda, driver: DriverVersion) -> bool:
    """A forward-compatibility library is the ordinary one of a newer driver, so that may work in the same way."""
    return bool(library.version and library.version.branch > driver.branch and driver.branch in library.branches)
