"""The host's GPUs: all there, and ones that this driver can run."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding, Gap
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import NOUVEAU, Blacklisting, Flavor, Gpu, Host, Platform
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.gpu_models import compute_gpus, is_display_card
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables import Tables


def refusal(gpu: Gpu, host: Host, tables: Tables) -> Finding | None:
    """Return why the driver will not run this GPU, or None. It is not asked to run a display card."""
    # A module that finds no GPU to run does not stay loaded.
    driver = host.loaded_driver or (host.installed_driver if host.driver is None else None)
    row = tables.architecture(gpu.compute_capability) if gpu.compute_capability else None
    if not row or is_display_card(gpu, host, tables):
        return None
    branch = driver.branch if driver else None
    if branch and host.platform is Platform.WSL2:
        branch = tables.windows_branch(branch)
    if branch and row.last_branch and branch > row.last_branch:
        finding = Finding.of(Reason.GPU_UNSUPPORTED_BY_DRIVER, "too_new", needed=row.last_branch, present=driver)
    elif branch and row.first_branch and branch < row.first_branch:
        finding = Finding.of(Reason.GPU_UNSUPPORTED_BY_DRIVER, "too_old", needed=row.first_branch, present=driver)
    elif host.module_flavor and row.flavor and host.module_flavor is not row.flavor:
        finding = Finding.of(
            Reason.WRONG_MODULE_FLAVOR,
            needed=row.flavor,
            present=host.module_flavor,
            needs_open=row.flavor is Flavor.OPEN,
        )
    else:
        return None
    return finding.with_details(gpu=gpu.label, generation=row.name).fatal_only_if(not row.inferred or bool(gpu.lost))


def compute_gpus_on_bus(host: Host, tables: Tables) -> int | None:
    """Return how many GPUs answer on the bus, without the display cards."""
    if host.gpus_on_bus is None:
        return None
    display_cards = len(host.gpus or ()) - len(compute_gpus(host, tables))
    return max(host.gpus_on_bus - display_cards, 0)


def gpus_are_accepted(situation: HostSituation) -> Iterator[Finding]:
    host = situation.host
    refusals = [(gpu, refusal(gpu, host, situation.tables)) for gpu in compute_gpus(host, situation.tables)]
    accepted = sum(not finding and not gpu.lost for gpu, finding in refusals)
    # With all the expected GPUs accepted, another is a card that nobody computes on, such as one for a monitor.
    is_spare = 0 < (host.gpus_expected or 0) <= accepted
    for _, finding in refusals:
        if finding:
            yield finding.with_details(is_spare=is_spare, accepted=accepted or None).fatal_only_if(not is_spare)


def gpus_are_present(situation: HostSituation) -> Iterator[Finding]:
    host = situation.host
    gpus, on_bus = compute_gpus(host, situation.tables), compute_gpus_on_bus(host, situation.tables)
    # A GPU that the driver refuses has its own reason, and its own fix.
    lost = tuple(
        f"{_located(gpu)} {gpu.lost}." for gpu in gpus if gpu.lost and not refusal(gpu, host, situation.tables)
    )
    found = on_bus if host.gpus is None else len(gpus)
    if found is not None and found < (host.gpus_expected or 0):
        passed = host.gpus_passed_through or None
        yield Finding.of(
            Reason.GPU_MISSING, "expected", needed=host.gpus_expected, present=found, lost=lost, passed_through=passed
        )
    elif host.usable_gpus is not None and host.driver is not None and len(gpus) < (on_bus or 0):
        yield Finding.of(Reason.GPU_MISSING, "on_bus", needed=on_bus, present=len(gpus), lost=lost)
    elif lost and all(gpu.bound_to == NOUVEAU for gpu in gpus if gpu.lost):
        yield with_nouveau(Finding.of(Reason.GPU_MISSING, "nouveau", lost=lost), host)
    elif lost:
        yield Finding.of(Reason.GPU_MISSING, "lost", lost=lost)


def with_nouveau(finding: Finding, host: Host) -> Finding:
    """Return the finding with what it takes to get nouveau off the GPUs."""
    return finding.with_details(
        needs_only_reboot=host.nouveau_blacklisted is Blacklisting.SINCE_BOOT,
        is_in_initramfs=host.nouveau_blacklisted is Blacklisting.BEFORE_BOOT,
    )


def gpus_are_counted(situation: HostSituation) -> Iterator[Gap]:
    host = situation.host
    if host.assumed or "nvml" in host.errors or "pci" in host.errors:  # each has a gap of its own
        return
    if not host.gpus and 0 in (host.usable_gpus, host.gpus_on_bus):
        if host.gpus_expected is None and not host.gpus_passed_through:  # all of its GPUs may have left the bus
            yield Gap.of(Link.GPU, GapCause.NO_GPU_FOUND)
    elif host.usable_gpus is None and host.driver is not None:
        yield Gap.of(Link.GPU, GapCause.GPUS_UNCOUNTED)


def gpus_need_no_recovery(situation: HostSituation) -> Iterator[Finding]:
    """A GPU that is unusable until it is recovered counts as lost, and is reported as missing."""
    for gpu in situation.host.gpus or ():
        if gpu.recovery_action and not gpu.lost:
            yield Finding.of(Reason.GPU_NEEDS_RECOVERY, gpu=_located(gpu), needed=gpu.recovery_action)


def mig_gpus_have_instances(situation: HostSituation) -> Iterator[Finding]:
    if count := sum(gpu.lacks_mig_instance and not gpu.lost for gpu in situation.host.gpus or ()):
        yield Finding.of(Reason.MIG_WITHOUT_INSTANCE, "host", count=count).at_most(Severity.RISK)


def vgpus_are_licensed(situation: HostSituation) -> Iterator[Finding]:
    if count := sum(gpu.licensed is False for gpu in situation.host.gpus or ()):
        yield Finding.of(Reason.VGPU_UNLICENSED, count=count)


def persistence_is_on(situation: HostSituation) -> Iterator[Finding]:
    if count := sum(gpu.persistence_mode is False for gpu in situation.host.gpus or ()):
        yield Finding.of(Reason.PERSISTENCE_OFF, count=count)


def _located(gpu: Gpu) -> str:
    return " at ".join(filter(None, (gpu.name or "A GPU", gpu.pci_bus_id)))
