"""The host's driver: whether it is loaded, whole, answering and still supported."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from cudafloor.checks.finding import Finding, Gap, Result
from cudafloor.checks.host.gpus import compute_gpus_on_bus, refusal, with_nouveau
from cudafloor.checks.host.next_boot import next_boot_fault
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import NOUVEAU, NVML_MISMATCH, Host, Platform, UvmObstacle
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.gpu_models import compute_gpus
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables import Tables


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
        case, needed, installed = _why_not_loaded(host, situation.tables), host.gpus_expected, host.installed_driver
        finding = Finding.of(Reason.DRIVER_MISSING, case, present=present or None, needed=needed, installed=installed)
        yield with_nouveau(finding, host) if case == "nouveau" else finding
    elif not is_absent or (host.gpus is None and on_bus is None):
        yield Gap.of(Link.KERNEL_MODULE, GapCause.DRIVER_UNKNOWN, is_absent=is_absent)


def _why_not_loaded(host: Host, tables: Tables) -> str:
    """The module does not stay loaded unless it gets a GPU."""
    gpus = compute_gpus(host, tables)
    if gpus and all(refusal(gpu, host, tables) for gpu in gpus):
        return "refused"
    if any(gpu.bound_to == NOUVEAU for gpu in gpus):
        return "nouveau"
    return "no_gpu" if compute_gpus_on_bus(host, tables) == 0 and host.installed_driver else "not_loaded"


def is_mismatched(host: Host) -> bool:
    """Return whether the loaded module and the libraries on disk are of different versions."""
    return bool(_other_libraries(host) or (host.driver and host.nvml_error == NVML_MISMATCH))


def _other_libraries(host: Host) -> DriverVersion | None:
    loaded, installed = host.loaded_driver, host.installed_driver
    return installed if loaded and installed and not loaded.could_be(installed) else None


def driver_matches_libraries(situation: HostSituation) -> Iterator[Finding]:
    """The fix includes whatever else a reboot needs in order to help."""
    host = situation.host
    if not is_mismatched(host):
        return
    installed, manager, boot = _other_libraries(host), host.fabric_manager, next_boot_fault(host)
    built_for = manager.built_for if manager and manager.required else None
    finding = Finding.of(
        Reason.DRIVER_MISMATCH,
        "reboot",
        present=host.driver,
        needed=installed,
        needs_manager=bool(installed and built_for and not installed.could_be(built_for)),
    )
    if boot and boot.severity is not Severity.NOTE:
        finding = replace(finding, case="outlasts_reboot").with_details(**dict(boot.details))
    yield finding


def driver_has_libcuda(situation: HostSituation) -> Iterator[Result]:
    host = situation.host
    if host.driver and host.has_libcuda is False:
        yield Finding.of(Reason.DRIVER_INCOMPLETE, "libcuda", needed=host.driver)
    elif host.driver and host.has_libcuda is None and not host.assumed:
        yield Gap.of(Link.LIBCUDA, GapCause.LIBCUDA_UNSEEN)


def uvm_can_be_loaded(situation: HostSituation) -> Iterator[Finding]:
    """Where root could still load it, a job's prolog or any other use of CUDA may do so in time."""
    host = situation.host
    if host.driver and host.uvm_obstacle:
        is_hopeless = host.uvm_obstacle in (UvmObstacle.NOT_INSTALLED, UvmObstacle.MODULES_DISABLED)
        yield Finding.of(
            Reason.DRIVER_INCOMPLETE, str(host.uvm_obstacle), needed=host.driver, is_loaded=bool(host.uvm_major)
        ).fatal_only_if(is_hopeless)


def driver_answers(situation: HostSituation) -> Iterator[Finding]:
    if situation.host.driver_hung:
        yield Finding.of(Reason.DRIVER_HUNG)


def branch_is_supported(situation: HostSituation) -> Iterator[Finding]:
    host, tables, today = situation.host, situation.tables, situation.today
    row = tables.branch(host.driver.branch) if host.driver else None
    if row and row.end_of_life and row.end_of_life < today:
        supported = tuple(f"R{branch.branch}" for branch in tables.supported_branches(today))
        yield Finding.of(Reason.BRANCH_END_OF_LIFE, present=row.branch, date=row.end_of_life, supported=supported)
