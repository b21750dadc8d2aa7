"""NVSwitch fabric: without it every CUDA call fails with error 802."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding, Gap, Result
from cudafloor.checks.host.driver import is_mismatched
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import FabricManager, Host
from cudafloor.facts.value import Word
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.gpu_models import is_rack_scale
from cudafloor.knowledge.reasons import Reason

_WAITING = ("not_started", "in_progress")
_BROKEN = ("failed", "unhealthy")


class ManagerState(Word):
    NOT_REQUIRED = "not_required"
    RUNNING = "running"
    STOPPED = "stopped"
    ABSENT = "absent"
    VERSION_MISMATCH = "version_mismatch"
    UNKNOWN = "unknown"


def manager_state(host: Host) -> ManagerState:
    manager = host.fabric_manager or FabricManager()
    if manager.required is None:
        return ManagerState.RUNNING if manager.running else ManagerState.UNKNOWN
    if not manager.required:
        return ManagerState.NOT_REQUIRED
    built_for = manager.built_for
    if host.driver and built_for and not host.driver.could_be(built_for):
        return ManagerState.VERSION_MISMATCH
    if manager.running is None:
        return ManagerState.UNKNOWN
    if manager.running:
        return ManagerState.RUNNING
    return ManagerState.ABSENT if manager.installed is False else ManagerState.STOPPED


def fabric_ready(host: Host) -> bool | None:
    if _fault(host):
        return False
    state = manager_state(host)
    # A running manager may still be training links, and a rack's manager is not on this node. Only NVML knows.
    needs_nvml = state is ManagerState.RUNNING or any(map(is_rack_scale, host.gpus or ()))
    if state is ManagerState.UNKNOWN or (needs_nvml and (host.nvml_error or not host.gpus_counted)):
        return None
    return True


def fabric_is_ready(situation: HostSituation) -> Iterator[Result]:
    host = situation.host
    if fault := _fault(host):
        # The finding remains, or a plan would take it for a fault that the new driver brings.
        yield fault.with_details(awaits_driver=host.driver is None or is_mismatched(host))
    elif fabric_ready(host) is None and not host.assumed:
        yield Gap.of(Link.FABRIC, GapCause.FABRIC_UNKNOWN)


def _fault(host: Host) -> Finding | None:
    # NVML's state stays "completed" after the manager dies, so both are checked.
    manager = host.fabric_manager or FabricManager()
    state = manager_state(host)
    if state is ManagerState.VERSION_MISMATCH:
        return Finding.of(
            Reason.FABRIC_NOT_READY,
            str(state),
            needed=host.loaded_driver,
            present=manager.built_for,
            has_library=bool(manager.driver_library),
        )
    if state in (ManagerState.ABSENT, ManagerState.STOPPED):
        return Finding.of(Reason.FABRIC_NOT_READY, str(state))
    bad_states = _BROKEN if manager.shared else _BROKEN + _WAITING
    words = ("_".join((gpu.fabric_state or "").lower().split()) for gpu in host.gpus or ())  # "In Progress" too
    states = [word for word in words if word in bad_states and not manager.nvlink_disabled]
    if not states:
        return None
    is_elsewhere = manager.required is False
    return Finding.of(
        Reason.FABRIC_NOT_READY, "not_joined", present=states[0], count=len(states), is_elsewhere=is_elsewhere
    )
