"""A change to a kernel that is installed already."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from cudafloor.rollout.changes.change import Aim
from cudafloor.rollout.changes.forward import ForwardChange, carried_on, new_work
from cudafloor.rollout.ports import Controller, Machine
from cudafloor.rollout.settings import Settings
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.run_record import NodeOutcome, RunRecord
from cudafloor.rollout.stored.node_record import KernelChange, Work
from cudafloor.rollout.stored.packages import PackageSet
from cudafloor.rollout.triage import LEFT_DRAINED, NodeEnding


class KernelUpdate(ForwardChange):
    """Reboots each node whose next kernel is not the running one."""

    playbook = "reboot"
    ignores = ("driver_version", "rollback_to")

    def check(self, settings: Settings) -> None:
        """It needs no version."""

    def is_of_kernel(self, node: Node) -> bool:
        return True

    def aim(self, nodes: Sequence[Node], fleet: Sequence[Node], controller: Controller) -> list[Aim | NodeEnding]:
        return list(map(_aim, nodes))

    def work_for(self, node: Node, machine: Machine, run: RunRecord) -> Work:
        if unfinished := node.record.unfinished:
            return carried_on(unfinished, run)
        driver, kernels = PackageSet(node.driver), KernelChange(node.survey.kernel, str(node.target))
        return replace(new_work(node, driver, driver, run), kernels=kernels, is_of_kernel=True)


def _aim(node: Node) -> Aim | NodeEnding:
    if work := node.record.unfinished:
        return _aim_unfinished(work)
    found, rejected = node.survey, _rolled_back_kernel(node)
    wanted = node.settings.kernel_version.strip() or _next_kernel(node, rejected)
    if wanted == found.kernel:
        why = (
            f"kernel {rejected} was rolled back; cudafloor_kernel_version={rejected} tries it again" if rejected else ""
        )
        return LEFT_DRAINED if node.record.is_left_drained else NodeEnding(NodeOutcome.UP_TO_DATE, why)
    # A node without a loaded driver is broken, and the plan says whether to repair it.
    driver = found.loaded or found.hardware.modules.get(wanted)
    if problem := why_not_bootable(node, wanted, driver):
        return NodeEnding(NodeOutcome.REFUSED, problem)
    return Aim(wanted, driver=driver)


def _aim_unfinished(work: Work) -> Aim | NodeEnding:
    if not work.is_of_kernel:
        why = f"its upgrade to {work.destination} is unfinished; run upgrade, rollback or abandon"
        return NodeEnding(NodeOutcome.REFUSED, why)
    if work.is_reverting and (work.stranded or not work.has_failed):
        return NodeEnding(NodeOutcome.REFUSED, f"its rollback to {work.origin} is unfinished; run rollback or abandon")
    return Aim(work.target, carries_on=True, driver=work.version)


def _rolled_back_kernel(node: Node) -> str | None:
    """Return the installed kernel that a rollback has taken the node off, if it still runs the old one."""
    work, found = node.record.work, node.survey
    if not (work and work.kernels and work.is_reverting and work.kernels.before == found.kernel):
        return None
    return work.kernels.after if work.kernels.after in found.hardware.kernels else None


def _next_kernel(node: Node, rejected: str | None) -> str:
    """A rollback keeps the old kernel as the default, which must not keep later ones out for ever."""
    hardware = node.survey.hardware
    is_kept = rejected and hardware.next_kernel == node.survey.kernel
    return hardware.kernels[-1] if is_kept and hardware.kernels[-1] != rejected else hardware.next_kernel


def why_not_bootable(node: Node, kernel: str, driver: str | None) -> str | None:
    """Return why the node could not boot that kernel with that driver, as it is installed now."""
    hardware = node.survey.hardware
    if kernel != hardware.next_kernel and kernel not in hardware.kernels:
        return f"kernel {kernel} is not installed; it has {', '.join(hardware.kernels) or 'none'}"
    if kernel != hardware.next_kernel and not hardware.can_choose(kernel):
        return f"kernel {kernel} cannot be chosen in its boot loader"
    module = hardware.modules.get(kernel)
    if module and module == driver:
        return None
    has = f"has the NVIDIA module of {module}, and the driver is {driver}" if module else "has no working NVIDIA module"
    return f"kernel {kernel} {has}. `cudafloor explain next_boot_no_driver` says how to get one"
