"""What a host's readiness is, and what is then done in Slurm."""

import pytest

from cudafloor.decisions.readiness import readiness_of
from cudafloor.host.rollout import Rollout
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.schedulers.slurm import REASON, SlurmNodeState, next_step
from cudafloor.verdict.status import Status
from tests.support.cards import H100, TODAY, card

HEALTHY = {"driver": "580.95.05", "gpus": [H100, H100]}
MISMATCH = HEALTHY | {"installed_driver": "595.45.04"}
NO_DRIVER = {"driver": None, "gpus_on_bus": 2}
NO_FABRIC = HEALTHY | {"fabric_manager": {"required": True, "running": False}}
HUNG = HEALTHY | {"errors": ["nvml"], "nvml_error": "Hung"}
NO_GPU = {"driver": None, "gpus": [], "gpus_on_bus": 0}
OURS = f"{REASON} gpu_missing: an earlier fault"


def readiness(host, uptime=None):
    return readiness_of(card(host).host, uptime, builtin_tables(), TODAY)


@pytest.mark.parametrize(
    ("host", "line"),
    [
        (HEALTHY, "ok: driver 580.95.05, 2 x H100"),
        (HEALTHY | {"errors": ["workloads"]}, "ok: "),
        (HEALTHY | {"gpus": [H100 | {"recovery_action": "a reset"}]}, "at risk: gpu_needs_recovery: H100 has had a"),
        (MISMATCH, "fails: driver_mismatch: The loaded kernel module is 580.95.05, but"),
        (MISMATCH | HUNG, "fails: driver_mismatch"),
        (HUNG, "not known: collector_failed: NVML could not be queried (error: Hung)"),
        (NO_GPU, "not known: no_gpu_found: No NVIDIA GPU was found"),
        (NO_GPU | {"gpus_expected": 0}, "ok: this host has no GPU"),
        (NO_GPU | {"gpus_expected": 8}, "fails: gpu_missing, driver_missing: 8 GPUs are expected"),
    ],
)
def test_the_line(host, line):
    assert readiness(host).line.startswith(line)


@pytest.mark.parametrize(
    ("host", "uptime", "is_booting"),
    [
        (NO_DRIVER, 1199, True),
        (NO_DRIVER, 1200, False),
        (NO_DRIVER, None, False),
        (NO_FABRIC, 1199, True),
        (MISMATCH, 299, True),
        (MISMATCH, 300, False),
        (HEALTHY, 10, False),
    ],
)
def test_a_boot_excuses_the_driver_and_the_fabric_for_longest(host, uptime, is_booting):
    assert readiness(host, uptime).is_booting(1200) == is_booting


@pytest.mark.parametrize(
    ("flags", "reason", "if_it_fails", "if_it_is_healthy"),
    [
        ("IDLE", "", "State=DRAIN", None),
        ("MIXED", "", "State=DRAIN", None),
        ("IDLE DRAIN", OURS, "State=DRAIN", "State=RESUME"),
        ("DOWN DRAIN", OURS, "State=DRAIN", "State=RESUME"),
        ("IDLE DRAIN", "bad DIMM", None, None),
        ("IDLE DRAIN", "", None, None),
        ("IDLE DRAIN", "cudafloor: driver change", None, None),
        ("DOWN", "Not responding", None, None),
        ("IDLE FAIL", "fan", None, None),
        ("MIXED REBOOT_REQUESTED", "", "State=DRAIN", None),
        ("MIXED DRAIN REBOOT_REQUESTED", OURS, "State=DRAIN", None),
        ("MIXED DRAIN POWER_DOWN", OURS, "State=DRAIN", None),
        ("IDLE POWERING_UP", "", None, None),
    ],
)
def test_only_our_own_drain_is_changed(flags, reason, if_it_fails, if_it_is_healthy):
    state = SlurmNodeState(frozenset(flags.split()), reason)
    assert next(iter(next_step(readiness(MISMATCH), state).update), None) == if_it_fails
    assert next(iter(next_step(readiness(HEALTHY), state).update), None) == if_it_is_healthy


def test_a_drain_is_not_renewed_while_its_reason_stays_the_same():
    failing = readiness(MISMATCH)
    assert failing.status is Status.FAILS
    reason = next_step(failing, SlurmNodeState(frozenset(["IDLE"]), "")).update[1].removeprefix("Reason=")
    assert next_step(failing, SlurmNodeState(frozenset(["IDLE", "DRAIN"]), reason)).update == ()


def drained(host, reason=None):
    """The state after a check of that host."""
    before = SlurmNodeState(frozenset(["IDLE", "DRAIN"] if reason else ["IDLE"]), reason or "")
    update = next_step(readiness(host), before).update
    return SlurmNodeState(frozenset(["IDLE", "DRAIN"]), update[1].removeprefix("Reason="))


def test_a_node_is_not_resumed_with_fewer_gpus_than_it_had():
    lost = drained(HEALTHY | {"gpus": [H100, H100 | {"lost": "has fallen off the bus"}]})
    after_a_reboot = drained(MISMATCH | {"gpus": [H100]}, lost.reason)
    assert next_step(readiness(HEALTHY | {"gpus": [H100]}), after_a_reboot).update == ()
    assert next_step(readiness(HEALTHY), after_a_reboot).words == "resumed"


def test_a_node_is_not_resumed_while_a_gpu_needs_recovery():
    faulty = readiness(HEALTHY | {"gpus": [H100, H100 | {"recovery_action": "a drain and a reset"}]})
    assert next_step(faulty, drained(MISMATCH)).update == ()


@pytest.mark.parametrize(("phase", "now", "is_held"), [("soak", 99, True), ("soak", 101, False), ("reboot", 101, True)])
def test_an_overdue_soak_no_longer_holds_the_node(phase, now, is_held):
    assert Rollout(phase, "580.95.05", deadline=100).holds_node(now) is is_held
