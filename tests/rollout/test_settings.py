import re

import pytest

from cudafloor.rollout.changes.branches import asked_for
from cudafloor.rollout.changes.upgrade import DriverUpgrade
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.settings import VARIABLES, share_of, unusual_names
from cudafloor.rollout.variable_names import unknown_names
from tests.rollout.records import DEFAULTS, node, settings, variables
from tests.stand_in.host import R580


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"driver_version": ""}, "must be `patch`, a full version"),
        ({"driver_version": "latest"}, "or a branch such as 580, not 'latest'"),
        ({"repair": "maybe"}, "cudafloor_repair must be true or false, not 'maybe'"),
        ({"alert_labels": {"k8s.cluster": "eu"}}, "'k8s.cluster' is not a label name"),
        ({"driver_version": 550.12}, "must be in quotes"),
        ({"prometheus": {}}, "cudafloor_prometheus needs a `url`"),
        ({"alertmanager": {"url": "http://a.test", "token": "x"}}, "cudafloor_alertmanager: unknown key `token`"),
        ({"max_unavailable": 0}, "cudafloor_max_unavailable must be a number of nodes or a percentage"),
        ({"max_failures": -1}, "cudafloor_max_failures must be a number of nodes or a percentage"),
        ({"rollback_to": 550.12}, "cudafloor_rollback_to must be in quotes"),
        ({"prometheus": {"url": "http://p.test", "retry": 1}}, "cudafloor_prometheus: unknown key `retry`"),
        ({"tables": {"rows": []}}, "cudafloor_tables: unknown key `rows`"),
        ({"window_end": "at six"}, "cudafloor_window_end must be a time"),
        ({"look_back": "24"}, "cudafloor_look_back: '24' is not a duration"),
        ({"drains": "nomad"}, "unknown value 'nomad'"),
        ({"soak": -1}, "cudafloor_soak: expected a whole number >= 0"),
        ({"validate_tasks": "burn.yml"}, "must be the absolute path of a file"),
        ({"drain_tasks": __file__}, "needs cudafloor_return_tasks"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(RolloutError, match=re.escape(message)):
        DriverUpgrade().check(settings(**given))


def test_settings_may_come_as_text_from_the_command_line():
    read = settings(repair="yes", soak="5", drains="slurm, docker", batch_size=2)
    assert (read.repair, read.soak, read.drains, read.batch_size) == (True, 5, ["slurm", "docker"], "2")
    assert [share_of(nodes, "25%", "") for nodes in (1, 7, 8)] == [1, 1, 2]


@pytest.mark.parametrize(("given", "branch"), [(580, "580"), ("580", "580"), ("R580", "580"), (R580, None)])
def test_a_branch_may_be_written_in_any_usual_way(given, branch):
    assert asked_for(node(driver_version=given)) == branch


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("cudafloor_host", "cudafloor_hosts"),
        ("cudafloor_batchsize", "cudafloor_batch_size"),
        ("cudafloor_version", "cudafloor_driver_version"),
        ("CUDAFLOOR_REPAIR", "cudafloor_repair"),
        ("cudafloor_ticket_number", None),
    ],
)
def test_a_variable_that_nothing_reads_is_named_with_the_one_that_it_is_close_to(name, meant):
    others = ["ansible_host", "cudafloor_hosts", "cudafloor_soak", "cudafloor_order"]
    assert unknown_names([name, *others], VARIABLES, []) == {name: meant}
    assert unknown_names([name], VARIABLES, [name]) == {}


def test_a_default_that_is_given_as_text_is_no_unusual_setting():
    given = variables(repair="no", soak="120", drains="auto", max_failures="0", kill_jobs="yes")
    assert unusual_names(given, DEFAULTS) == ("driver_version", "prometheus", "alertmanager", "instance", "kill_jobs")


def test_a_percentage_of_failures_may_come_to_none():
    assert [share_of(nodes, "2%", "", least=0) for nodes in (3, 200)] == [0, 4]
