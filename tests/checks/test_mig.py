"""A GPU in MIG mode with no instance."""

import pytest

from cudafloor import judge, with_driver
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.metrics.stored_card import _bundle, _host
from cudafloor.verdict.driver_change import DriverChange
from cudafloor.verdict.judge import judge_workload
from tests.support.cards import H100, TODAY, card, facts, findings, judged, verdict

EMPTY = H100 | {"mig_mode": True, "has_mig_instance": False}
HOST = {"driver": "580.95.05", "gpus": [EMPTY | {"uuid": "GPU-aa"}, H100 | {"uuid": "GPU-bb"}]}
WAITING = {"cuda": "12.8", "gpus": ["GPU-aa"], "outcome": "waiting"}
MIG = "mig_without_instance"


@pytest.mark.parametrize(("has_instance", "expected"), [(False, {MIG: "risk"}), (True, {}), (None, {})])
def test_it_is_a_risk_for_the_host(has_instance, expected):
    assert findings(judged(HOST | {"gpus": [EMPTY | {"has_mig_instance": has_instance}]}).host) == expected


def test_only_a_workload_raises_an_alert():
    assert Reason.MIG_WITHOUT_INSTANCE.alert(Severity.RISK) is None
    assert Reason.MIG_WITHOUT_INSTANCE.alert(Severity.FATAL) == "CudaWorkloadCannotUseGpu"


@pytest.mark.parametrize(
    ("workload", "severity"),
    [
        ({}, "fatal"),
        ({"gpus": ["GPU-aa", "GPU-bb"]}, None),
        ({"gpus": ["GPU-bb"]}, None),
        ({"gpus": None}, None),
        ({"gpu_in_use": True}, None),
        ({"outcome": "working"}, None),
        ({"cuda": None}, None),
        ({"evidence": "toolkit"}, "risk"),
        ({"path_to_gpu": {"visible_devices": [""]}}, "risk"),
        ({"outcome": "failed"}, "fatal"),
        ({"outcome": "failed", "path_to_gpu": {"has_mig_device": True}}, "risk"),
        ({"outcome": "failed", "logged_error": "no_kernel_image"}, "risk"),
    ],
)
def test_it_is_fatal_for_a_workload_that_has_no_other_gpu(workload, severity):
    assert findings(verdict(HOST, **WAITING | workload)).get(MIG) == severity


def test_a_workload_whose_gpus_are_not_known_fails_if_all_of_the_hosts_are_empty():
    assert findings(verdict(HOST | {"gpus": [EMPTY, EMPTY]}, **WAITING | {"gpus": None})) == {MIG: "fatal"}


def test_the_log_confirms_it():
    assert findings(verdict(HOST, **WAITING | {"outcome": "failed", "logged_error": "no_device"})) == {MIG: "fatal"}


def test_a_change_of_driver_neither_causes_nor_fixes_it():
    assert findings(judge(with_driver(card(HOST, WAITING), "595"), today=TODAY).workloads[0]) == {}
    node, tables = facts(HOST, WAITING), builtin_tables()
    change = DriverChange(node.host, DriverVersion("595"), tables)
    effect = change.on_workload(node.workloads[0], judge_workload(node.workloads[0], node.host, tables))
    assert [kind for kind, _ in effect.results] == ["failing_now"]
    assert change.on_host(TODAY).results == ()


def test_the_card_in_prometheus_keeps_it():
    node = facts(HOST, WAITING)
    stored = judge_workload(_bundle(node.workloads[0], node.host), _host(node.host), builtin_tables())
    assert [finding.name for finding in stored.fatal] == [MIG]
