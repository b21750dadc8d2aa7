"""The host's driver: whether it is loaded, whole, answering and still supported."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding, Gap, Result
from cudafloor.checks.host.gpus import compute_gpus_on_bus
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import NVML_MISMATCH, Platform
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.gpu_models import compute_gpus
from cudafloor.knowledge.reasons import Reason


def platform_is_known(situation: HostSituation) -> Iterator[Gap]:
    if platform := situation.host.platform:
        yield Gap.of(Link.KERNEL_MODULE, GapCause.JETSON if platform is Platform.JETSON else GapCause.WSL2)


def driver_is_loaded(situation: HostSituation) -> Iterator[Result]:
    host = situation.host
    if host.driver:
        return
    on_bus = compute_gpus_on_bus(host, situation.tables)
    present = max(len(compute_gpus(host, situation.tables)), on_bus or 0)
    is_absent = host.driver is None and not host.platform
    if is_absent and (present or host.gpus_expected):
        needed, installed = host.gpus_expected, host.installed_driver
        yield Finding.of(Reason.DRIVER_MISSING, present=present or None, needed=needed, installed=installed)
    elif not is_absent or (host.gpus is None and on_bus is None):
        yield Gap.of(Link.KERNEL_MODULE, GapCause.DRIVER_UNKNOWN, is_absent=is_absent)


def driver_matches_libraries(situation: HostSituation) -> Iterator[Finding]:
    host = situation.host
    if host.driver and host.installed_driver and not host.driver.could_be(host.installed_driver):
        yield Finding.of(Reason.DRIVER_MISMATCH, present=host.driver, needed=host.installed_driver)
    elif host.driver and host.nvml_error == NVML_MISMATCH:
        yield Finding.of(Reason.DRIVER_MISMATCH, present=host.driver)


def driver_has_libcuda(situation: HostSituation) -> Iterator[Result]:
    host = situation.host
    if host.driver and host.has_libcuda is False:
        yield Finding.of(Reason.DRIVER_INCOMPLETE, needed=host.driver)
    elif host.driver and host.has_libcuda is None and not host.assumed:
        yield Gap.of(Link.LIBCUDA, GapCause.LIBCUDA_UNSEEN)


def driver_answers(situation: HostSituation) -> Iterator[Finding]:
    if situation.host.driver_hung:
        yield Finding.of(Reason.DRIVER_HUNG)


def branch_is_supported(situation: HostSituation) -> Iterator[Finding]:
    host, tables, today = situation.host, situation.tables, situation.today
    row = tables.branch(host.driver.branch) if host.driver else None
    if row and row.end_of_life and row.end_of_life < today:
        supported = tuple(f"R{branch.branch}" for branch in tables.supported_branches(today))
        yield Finding.of(Reason.BRANCH_END_OF_LIFE, present=row.branch, date=row.end_of_life, supported=supported)
