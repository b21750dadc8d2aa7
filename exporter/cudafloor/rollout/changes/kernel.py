"""A change to a kernel that is installed already."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from cudafloor.rollout.changes.change import Aim
from cudafloor.rollout.changes.forward import ForwardChange, carried_on, new_work
from cudafloor.rollout.ports import Controller, Machine
from cudafloor.rollout.settings import Settings
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.run_record import NodeOutcome, RunRecord
from cudafloor.rollout.state.survey import Hardware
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
    found, named = node.survey, node.settings.kernel_version.strip()
    if work := node.record.unfinished:
        return _aim_unfinished(work, named)
    new, passed_over = _kept_out(found.hardware)
    wanted = named or new or found.hardware.next_kernel
    if wanted == found.kernel:
        why = f"a rollout has kept it on this kernel; cudafloor_kernel_version={passed_over} tries that one"
        is_kept = passed_over and not named
        return (
            LEFT_DRAINED if node.record.is_left_drained else NodeEnding(NodeOutcome.UP_TO_DATE, why if is_kept else "")
        )
    # A node without a loaded driver is broken, and the plan says whether to repair it.
    driver = found.loaded or found.hardware.modules.get(wanted)
    if problem := why_not_bootable(node, wanted, driver):
        return NodeEnding(NodeOutcome.REFUSED, problem)
    return Aim(wanted, driver=driver)


def _aim_unfinished(work: Work, named: str) -> Aim | NodeEnding:
    if not work.is_of_kernel:
        why = f"its upgrade to {work.destination} is unfinished; run upgrade, rollback or abandon"
        return NodeEnding(NodeOutcome.REFUSED, why)
    if work.is_reverting and (work.stranded or not work.has_failed):
        return NodeEnding(NodeOutcome.REFUSED, f"its rollback to {work.origin} is unfinished; run rollback or abandon")
    if named not in ("", work.destination):
        why = f"its change of kernel to {work.destination} is unfinished; finish that, or run rollback or abandon"
        return NodeEnding(NodeOutcome.REFUSED, why)
    return Aim(work.target, carries_on=True, driver=work.version)


def _kept_out(hardware: Hardware) -> tuple[str | None, str | None]:
    """Return the latest kernel that has come since a rollout set the default, and the latest that it passed over.

    Only later kernels of the default's flavour count, so that a debug kernel is never chosen.
    """
    pin = hardware.boot_loader and hardware.boot_loader.pin
    if not pin or pin.kernel != hardware.next_kernel:
        return None, None
    later = hardware.kernels[hardware.kernels.index(pin.kernel) + 1 :]
    latest = {kernel in pin.beside: kernel for kernel in later if _flavour(kernel) == _flavour(pin.kernel)}
    return latest.get(False), latest.get(True)


def _flavour(kernel: str) -> list[str]:
    return re.findall("[a-z]+", kernel)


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
