"""Every check, with the platforms on which it applies. A check is a pure function that yields findings and gaps."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from cudafloor.checks.finding import Result
from cudafloor.checks.host import cdi, defects, driver, fabric, gpus, next_boot, security, sources
from cudafloor.checks.package import (
    access,
    architecture,
    cpu,
    floor,
    forward_compat,
    jit,
    libraries,
    library_limits,
    linking,
    reading,
    require,
)
from cudafloor.checks.path import devices, libcuda, start
from cudafloor.checks.situation import HostSituation, Situation
from cudafloor.facts.host import Platform

_Platforms = tuple[Platform | None, ...]
_LINUX: _Platforms = (None,)
"""The ordinary driver. The others have no module of ours to read, and other names for their devices and libcuda."""
_NOT_JETSON: _Platforms = (None, Platform.WSL2)
"""Jetson has its own driver, toolkit builds and GPU code, to which the tables do not apply."""
_ANY: _Platforms = (None, *Platform)


class Per(enum.Enum):
    """What a check of a workload is run for."""

    PACKAGE = enum.auto()
    """For each package, as if it were alone. Its results are then weighed by whether the package is used."""
    BUNDLE = enum.auto()
    WORKLOAD = enum.auto()


class HostCheck(NamedTuple):
    """A check of a host."""

    run: Callable[[HostSituation], Iterable[Result]]
    platforms: _Platforms


class WorkloadCheck(NamedTuple):
    """A check of a workload, or of each of its bundles or packages."""

    per: Per
    run: Callable[[Situation], Iterable[Result]]
    platforms: _Platforms


CHECKS: tuple[HostCheck | WorkloadCheck, ...] = (
    HostCheck(sources.collectors_work, _ANY),
    HostCheck(sources.host_is_real, _ANY),
    HostCheck(sources.workloads_are_known, _ANY),
    HostCheck(driver.platform_is_known, _ANY),
    HostCheck(gpus.gpus_are_accepted, _NOT_JETSON),
    HostCheck(gpus.gpus_are_present, _NOT_JETSON),
    HostCheck(gpus.gpus_are_counted, _NOT_JETSON),
    HostCheck(gpus.gpus_need_no_recovery, _NOT_JETSON),
    HostCheck(driver.driver_is_loaded, _NOT_JETSON),
    HostCheck(driver.driver_matches_libraries, _LINUX),
    HostCheck(driver.driver_has_libcuda, _LINUX),
    HostCheck(driver.uvm_can_be_loaded, _LINUX),
    HostCheck(driver.driver_answers, _NOT_JETSON),
    HostCheck(fabric.fabric_is_ready, _LINUX),
    HostCheck(cdi.cdi_specs_are_current, _LINUX),
    HostCheck(next_boot.next_boot_has_driver, _LINUX),
    HostCheck(defects.driver_has_no_known_defect, _LINUX),
    HostCheck(gpus.mig_gpus_have_instances, _LINUX),
    HostCheck(gpus.vgpus_are_licensed, _LINUX),
    HostCheck(gpus.persistence_is_on, _LINUX),
    HostCheck(driver.branch_is_supported, _LINUX),
    HostCheck(security.releases_are_not_vulnerable, _ANY),
    WorkloadCheck(Per.PACKAGE, floor.floor_is_met, _ANY),
    WorkloadCheck(Per.PACKAGE, architecture.cuda_supports_gpu, _NOT_JETSON),
    WorkloadCheck(Per.PACKAGE, architecture.release_supports_gpu, _NOT_JETSON),
    WorkloadCheck(Per.PACKAGE, architecture.kernels_fit, _NOT_JETSON),
    WorkloadCheck(Per.PACKAGE, reading.gpu_code_is_whole, _ANY),
    WorkloadCheck(Per.PACKAGE, libraries.libraries_are_found, _NOT_JETSON),
    WorkloadCheck(Per.PACKAGE, linking.symbols_are_found, _ANY),
    WorkloadCheck(Per.PACKAGE, linking.release_fits_framework, _ANY),
    WorkloadCheck(Per.PACKAGE, library_limits.cudnn_is_new_enough, _ANY),
    WorkloadCheck(Per.PACKAGE, libraries.parts_are_of_one_release, _ANY),
    WorkloadCheck(Per.PACKAGE, library_limits.libraries_support_gpu, _NOT_JETSON),
    WorkloadCheck(Per.PACKAGE, library_limits.libraries_have_no_known_defect, _NOT_JETSON),
    WorkloadCheck(Per.PACKAGE, access.no_cpu_build_is_in_the_way, _ANY),
    WorkloadCheck(Per.PACKAGE, jit.generated_ptx_fits_driver, _NOT_JETSON),
    WorkloadCheck(Per.PACKAGE, jit.nvjitlink_is_new_enough, _ANY),
    WorkloadCheck(Per.BUNDLE, reading.bundle_was_read, _ANY),
    WorkloadCheck(Per.BUNDLE, floor.nvenc_floor_is_met, _NOT_JETSON),
    WorkloadCheck(Per.BUNDLE, forward_compat.compat_fits_host, _NOT_JETSON),
    WorkloadCheck(Per.BUNDLE, require.requirements_are_met, _NOT_JETSON),
    WorkloadCheck(Per.BUNDLE, access.cuda_goes_with_gpu, _ANY),
    WorkloadCheck(Per.BUNDLE, jit.triton_fits_driver, _NOT_JETSON),
    WorkloadCheck(Per.WORKLOAD, reading.nothing_is_unread, _ANY),
    WorkloadCheck(Per.WORKLOAD, cpu.architecture_fits, _ANY),
    WorkloadCheck(Per.WORKLOAD, architecture.gpu_is_known, _NOT_JETSON),
    WorkloadCheck(Per.WORKLOAD, start.start_was_allowed, _ANY),
    WorkloadCheck(Per.WORKLOAD, libraries.loaded_parts_are_of_one_release, _ANY),
    WorkloadCheck(Per.WORKLOAD, start.gpu_was_injected, _LINUX),
    WorkloadCheck(Per.WORKLOAD, devices.devices_are_allowed, _LINUX),
    WorkloadCheck(Per.WORKLOAD, libcuda.libcuda_is_the_drivers, _LINUX),
    WorkloadCheck(Per.WORKLOAD, devices.device_files_are_right, _LINUX),
    WorkloadCheck(Per.WORKLOAD, devices.gpus_are_visible, _LINUX),
    WorkloadCheck(Per.WORKLOAD, devices.gpus_have_mig_instances, _LINUX),
    WorkloadCheck(Per.WORKLOAD, start.path_was_observed, _ANY),
)


def check_host(situation: HostSituation) -> Iterator[Result]:
    for check in CHECKS:
        if isinstance(check, HostCheck) and situation.host.platform in check.platforms:
            yield from check.run(situation)


def check_workload(per: Per, situation: Situation) -> Iterator[Result]:
    for check in _workload_checks(per, situation.host.platform):
        yield from check.run(situation)


@functools.cache
def _workload_checks(per: Per, platform: Platform | None) -> list[WorkloadCheck]:
    of_workloads = (check for check in CHECKS if isinstance(check, WorkloadCheck))
    return [check for check in of_workloads if check.per is per and platform in check.platforms]
