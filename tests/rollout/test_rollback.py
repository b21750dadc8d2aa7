"""The playbook `rollback`, on a fleet in memory."""

import pytest

from tests.rollout.simulated_node import R595, Fault
from tests.rollout.site import SimulatedSite
from tests.stand_in.host import R570, R580


@pytest.fixture
def site():
    return SimulatedSite(3, max_unavailable=3)


def outcomes(run):
    return list(run.outcomes.values())


@pytest.mark.parametrize(("fault", "last"), [(Fault.GATE, "up to date"), (None, "rolled back")])
def test_a_retry_of_one_node_belongs_to_its_rollout(site, fault, last):
    site[3].faults[R580] = Fault.GATE
    site.run("upgrade")
    site[3].faults[R580] = fault
    site.run("upgrade", ["gpu3"])
    assert outcomes(site.run("rollback")) == ["rolled back", "rolled back", last]


def test_so_do_the_retries_of_nodes_that_it_could_not_reach(site):
    site[2].is_reachable = site[3].is_reachable = False
    site.run("upgrade")
    site[2].is_reachable = True
    site.run("upgrade", ["gpu2", "gpu3"])
    site[3].is_reachable = True
    site.run("upgrade", ["gpu3"])
    assert outcomes(site.run("rollback")) == ["rolled back"] * 3


def test_and_the_retry_of_a_stranded_node_with_another_target(site):
    site[3].faults[R580] = Fault.HANG
    site.run("upgrade")
    site.run("upgrade", ["gpu3"], driver_version=R595)
    assert outcomes(site.run("rollback")) == ["rolled back"] * 3


def test_a_second_attempt_is_refused_if_the_first_way_back_is_gone(site):
    site[1].faults[R580] = Fault.HANG
    site.run("upgrade")
    site[1].pool.remove(f"module_{R570}")
    assert site.run("upgrade", ["gpu1"], driver_version=R595).rows["gpu1"].why.endswith(f"module_{R570} is gone")


def test_with_nothing_to_undo_it_fails_and_says_what_it_could_undo(site):
    site.run("upgrade", ["gpu1", "gpu2"])
    site.run("upgrade", ["gpu3"])
    first = site.run("rollback")
    assert outcomes(first) == ["up to date", "up to date", "rolled back"]
    assert first.rows["gpu1"].why == f"an earlier rollout upgraded it; to undo that, set cudafloor_rollback_to={R570}"
    offer = f"-e cudafloor_rollback_to={R570} would roll back gpu1, gpu2"
    assert f"Some nodes keep their upgrade. {offer}." in first.output
    assert site.run("rollback").failure == f"Stopped: it found nothing to undo. {offer}"
    assert outcomes(site.run("rollback", rollback_to=R570)) == ["rolled back", "rolled back", "up to date"]
    assert site.run("rollback").failure.endswith("No selected node has an upgrade that can be undone")


def test_a_version_takes_back_only_the_nodes_that_came_from_it(site):
    site.run("upgrade")
    site.run("upgrade", ["gpu3"], driver_version=R595)
    run = site.run("rollback", rollback_to=570)
    assert outcomes(run) == ["rolled back", "rolled back", "skipped"]
    assert run.rows["gpu3"].why == f"its way back is to {R580}; upgrade can take it to R570"
    assert run.report.complete is False


def test_a_version_that_no_node_came_from_fails(site):
    site.run("upgrade")
    offer = f"-e cudafloor_rollback_to={R570} would roll back gpu[1:3]"
    assert site.run("rollback", rollback_to="550.163.01").failure == f"Stopped: it found nothing to undo. {offer}"


@pytest.mark.parametrize("text", ["previous", "570.x"])
def test_what_is_no_version_is_refused(site, text):
    assert "cudafloor_rollback_to must be a full version" in site.run("rollback", rollback_to=text).rows["gpu1"].why


def test_it_first_shows_the_workloads_that_it_will_break_again(site):
    site.prometheus.trainers = {"gpu2", "gpu3"}
    site.run("upgrade")
    shown, _, rest = site.run("rollback").output.partition("(node 1 of 3)")
    assert "Workloads that will fail again\n  gpu2, gpu3: trainer:7: driver_below_floor\n" in shown
    assert "rolled back" in rest


def test_after_a_second_attempt_with_another_target_every_package_is_restored(site):
    original = dict(site[1].packages)
    site[1].faults = {R580: Fault.HANG, R595: Fault.GATE}
    site.run("upgrade")
    assert outcomes(site.run("upgrade", ["gpu1"], driver_version=R595)) == ["rolled back"]
    assert site[1].packages == original


def test_status_keeps_the_upgrades_versions(site):
    site.run("upgrade")
    site.run("rollback")
    status = site.status(1)
    assert (status.phase, status.loaded, status.before, status.target) == ("rolled back", R570, R570, R580)
