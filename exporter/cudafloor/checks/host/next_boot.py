"""Whether the driver will still work after a reboot."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import Host
from cudafloor.facts.next_boot import Builder, ModuleState
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason


def next_boot_has_driver(situation: HostSituation) -> Iterator[Finding]:
    if finding := next_boot_fault(situation.host):
        yield finding


def next_boot_fault(host: Host) -> Finding | None:
    """Return what will be wrong with the driver after a reboot, or None."""
    # The libraries on disk outlast the loaded module.
    boot, installed = host.next_boot, host.installed_driver
    if not boot or (boot.module in (None, ModuleState.PRESENT) and not _differ(boot.module_version, installed)):
        return None
    will_build = boot.builder and not _differ(boot.builder_version, installed)
    finding = Finding.of(
        Reason.NEXT_BOOT_NO_DRIVER,
        "will_build" if will_build else "will_fail",
        needed=installed,
        present=boot.module_version,
        kernel=boot.kernel,
        on_disk=boot.module_version,
        is_running=boot.is_running,
        is_absent=boot.module is ModuleState.ABSENT,
        is_dangling=boot.module is ModuleState.DANGLING,
        lacks_uvm=boot.module is ModuleState.NO_UVM,
        lacks_headers=boot.has_headers is False,
        builder=boot.builder,
        is_dkms=boot.builder is Builder.DKMS,
    )
    return finding.at_most(Severity.NOTE) if will_build else finding


def _differ(one: DriverVersion | None, other: DriverVersion | None) -> bool:
    return bool(one and other and not one.could_be(other))
