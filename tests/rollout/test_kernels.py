"""The playbook `reboot`, and an upgrade that also changes the kernel, on a fleet in memory."""

import pytest

from tests.rollout.simulated_node import LATER_KERNEL, NEW_KERNEL, OLD_KERNEL, Fault
from tests.rollout.site import SimulatedSite
from tests.stand_in.host import R570, R580


@pytest.fixture
def site():
    """gpu3 has no new kernel."""
    site = SimulatedSite(3, max_unavailable=3)
    for number in (1, 2):
        site[number].install_kernel(NEW_KERNEL)
    return site


def outcomes(run):
    return list(run.outcomes.values())


def kernels(node):
    """The running one and the default."""
    return node.kernel, node.default


def test_it_takes_each_node_whose_next_kernel_is_not_the_running_one(site):
    run = site.run("reboot")
    assert outcomes(run) == ["upgraded", "upgraded", "up to date"]
    row = run.rows["gpu1"]
    assert (row.before, row.to, row.canary) == (OLD_KERNEL, NEW_KERNEL, True)
    assert f"from {OLD_KERNEL} to {NEW_KERNEL}, which becomes the default only after the gate" in run.output
    assert (kernels(site[2]), site[2].loaded) == ((NEW_KERNEL, NEW_KERNEL), R570)
    assert (site.status(2).before, site.status(2).target) == (OLD_KERNEL, NEW_KERNEL)
    assert outcomes(site.run("reboot")) == ["up to date"] * 3


def test_a_kernel_without_a_module_is_refused_before_any_drain(site):
    site[2].lacks_module = NEW_KERNEL
    run = site.run("reboot")
    assert outcomes(run) == ["not started", "refused", "up to date"]
    assert run.rows["gpu2"].why.startswith(f"kernel {NEW_KERNEL} has no working NVIDIA module")


def test_a_node_that_hangs_comes_back_on_its_old_kernel_after_a_power_cycle(site):
    node = site[1]
    node.faults[NEW_KERNEL] = Fault.NO_RETURN
    assert site.run("reboot").rows["gpu1"].why.endswith(f"A power cycle boots kernel {OLD_KERNEL}")
    node.reboot()
    node.is_reachable = True
    assert outcomes(site.run("abandon"))[0] == "abandoned"
    assert (kernels(node), node.is_out) == ((OLD_KERNEL, OLD_KERNEL), False)


@pytest.mark.parametrize("fault", [Fault.GATE, Fault.SOAK])
@pytest.mark.parametrize("playbook", ["reboot", "upgrade"])
def test_a_failure_restores_the_old_kernel_as_the_default(site, playbook, fault):
    site[1].faults[NEW_KERNEL] = fault
    assert outcomes(site.run(playbook))[0] == "rolled back"
    assert (kernels(site[1]), site[1].loaded) == ((OLD_KERNEL, OLD_KERNEL), R570)


@pytest.mark.parametrize("playbook", ["reboot", "upgrade"])
def test_so_does_the_playbook_rollback(site, playbook):
    site.run(playbook)
    assert outcomes(site.run("rollback"))[:2] == ["rolled back"] * 2
    assert kernels(site[2]) == (OLD_KERNEL, OLD_KERNEL)


def test_a_kernel_that_was_rolled_back_is_tried_again_only_by_name_and_a_later_one_by_itself(site):
    site.run("reboot")
    site.run("rollback")
    site[2].install_kernel(LATER_KERNEL)
    site[2].default = OLD_KERNEL  # as systemd-boot keeps it
    run = site.run("reboot")
    assert outcomes(run) == ["up to date", "upgraded", "up to date"]
    assert run.rows["gpu1"].why.endswith(f"cudafloor_kernel_version={NEW_KERNEL} tries that one")
    assert kernels(site[2]) == (LATER_KERNEL, LATER_KERNEL)
    assert outcomes(site.run("reboot", ["gpu1"], kernel_version=NEW_KERNEL)) == ["upgraded"]
    assert "is not installed" in site.run("reboot", ["gpu3"], kernel_version=NEW_KERNEL).rows["gpu3"].why


def hang_and_abandon(site):
    site[1].faults[NEW_KERNEL] = Fault.NO_RETURN
    site.run("reboot")
    site[1].reboot()
    site[1].is_reachable = True
    assert "is unfinished" in site.run("reboot", ["gpu1"], kernel_version=LATER_KERNEL).rows["gpu1"].why
    site.run("abandon")


def roll_back_and_upgrade(site):
    for playbook in ("reboot", "rollback", "upgrade"):
        site.run(playbook)


@pytest.mark.parametrize("story", [hang_and_abandon, roll_back_and_upgrade])
def test_our_default_keeps_out_only_the_kernels_that_it_passed_over_and_other_flavours(site, story):
    story(site)
    site[1].kernels += (f"{NEW_KERNEL}+debug",)
    assert site.run("reboot", ["gpu1"]).rows["gpu1"].why.endswith(f"={NEW_KERNEL} tries that one")
    site[1].kernels += (LATER_KERNEL,)
    assert outcomes(site.run("reboot", ["gpu1"])) == ["upgraded"]
    assert kernels(site[1]) == (LATER_KERNEL, LATER_KERNEL)


def test_the_rollback_of_a_driver_does_not_try_a_kernel_that_has_come_since(site):
    site.run("upgrade", ["gpu3"])
    site[3].install_kernel(NEW_KERNEL)
    assert outcomes(site.run("rollback", ["gpu3"])) == ["rolled back"]
    assert (kernels(site[3]), site[3].loaded) == ((OLD_KERNEL, OLD_KERNEL), R570)


def test_the_way_back_to_the_old_driver_outlasts_a_change_of_kernel(site):
    site.run("upgrade", ["gpu3"])
    site[3].install_kernel(NEW_KERNEL)
    site.run("reboot", ["gpu3"])
    assert outcomes(site.run("rollback", ["gpu3"], rollback_to=R570)) == ["rolled back"]
    assert (site[3].packages, site[3].kernel) == (site[3].original, NEW_KERNEL)


@pytest.mark.parametrize(
    ("loader", "warning", "outcome"),
    [
        ("on LVM", "cannot boot a kernel only once, so a node that hangs needs its console", "rolled back"),
        (None, "No kernel can be chosen in its boot loader, so a rollback cannot choose the old one", "stranded"),
    ],
)
def test_the_preflight_says_what_a_boot_loader_cannot_do(site, loader, warning, outcome):
    site[1].loader, site[1].faults[NEW_KERNEL] = loader, Fault.GATE
    assert warning in site.run("reboot", is_dry=True).output
    assert outcomes(site.run("reboot"))[0] == outcome


def test_an_unfinished_change_is_finished_only_by_its_own_playbook(site):
    site.prometheus.outage = site.clock.time + 200, site.clock.time + 2000
    assert outcomes(site.run("reboot"))[0] == "stranded"
    site.clock.time += 2000
    assert "its change of kernel" in site.run("upgrade", driver_version=R580).rows["gpu1"].why
    assert outcomes(site.run("reboot")) == ["upgraded", "upgraded", "up to date"]


@pytest.mark.parametrize("calls", range(20, 110, 3))
def test_after_ctrl_c_at_any_moment_a_rerun_and_a_rollback_end_on_the_right_kernel(site, calls):
    site.run("reboot", ctrl_c_after=calls)
    assert site.run("reboot").failure is None
    assert [kernels(site[number]) for number in (1, 2)] == [(NEW_KERNEL, NEW_KERNEL)] * 2
    site.run("rollback")
    assert [kernels(site[number]) for number in (1, 2)] == [(OLD_KERNEL, OLD_KERNEL)] * 2
