"""What a run prints and writes."""

import json
import re
import time

import pytest

from cudafloor.decisions.report import Excuse, NodePlan
from cudafloor.rollout.adapters.real import real_ports
from cudafloor.rollout.adapters.report_file import write_report
from cudafloor.rollout.changes.upgrade import DriverUpgrade
from cudafloor.rollout.routes import Step
from cudafloor.rollout.screen import preflight, progress, report, status
from cudafloor.rollout.state.run_record import NodeOutcome, Place
from cudafloor.rollout.stored.node_record import NodeRecord, Phase, Queued
from cudafloor.rollout.stored.origin import Origin, Owner
from cudafloor.rollout.text import clock, node_list
from cudafloor.verdict.status import Status
from tests.rollout.records import ANN, node, run, work
from tests.rollout.site import SimulatedSite
from tests.stand_in.host import R570, R580

NAMES = [f"gpu{number:03}.example" for number in range(1, 201)]
ELSEWHERE = Owner("elsewhere", 7, "1")


@pytest.fixture
def ports(tmp_path):
    return real_ports(tmp_path / "ledger", print)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("gpu8 gpu9 gpu10 gpu12", "gpu[8:10], gpu12"),
        ("a01.dc2 a02.dc2 a03.dc2 a04.dc3", "a[01:03].dc2, a04.dc3"),
        ("r1n1 r1n2 r1n3 r2n1 r2n2", "r1n[1:3], r2n1, r2n2"),
        ("gpu3 gpu2 gpu1 head", "gpu3, gpu2, gpu1, head"),
    ],
)
def test_nodes_in_a_row_are_written_as_a_range(names, expected):
    assert node_list(names.split()) == expected


def test_a_reason_that_200_nodes_share_is_said_once(ports):
    places = {name: Place(outcome=NodeOutcome.REFUSED, why="it has no headers") for name in NAMES}
    ports.ledger.open(run(places=places, ended_at=ANN.at + 90))
    assert [" ".join(line.split()) for line in report.as_table(report.build(ports)).strip().splitlines()] == [
        "NODE FROM TO OUTCOME WHY",
        "gpu[001:200].example - - refused it has no headers",
        "",
        "200 nodes in 90s: 200 refused.",
    ]


def test_the_file_has_the_latest_report_and_only_those_of_changes_are_kept_beside_it(tmp_path):
    site, file = SimulatedSite(1), tmp_path / "report.json"
    for playbook, is_dry in (("upgrade", True), ("upgrade", False), ("upgrade", False), ("rollback", True)):
        write_report(site.run(playbook, is_dry=is_dry).report, file)
    reports = [json.loads(path.read_text()) for path in sorted(tmp_path.iterdir())]
    assert [each["totals"] for each in reports] == [{"upgraded": 1}, {"would change": 1}]
    assert (reports[0]["nodes"][0]["from"], reports[0]["nodes"][0]["to"]) == (R570, R580)


def test_a_file_that_is_no_report_is_not_lost(tmp_path):
    (tmp_path / "report.json").write_bytes(b"notes \xff")
    write_report(SimulatedSite(1).run("upgrade").report, tmp_path / "report.json")
    assert [path.read_bytes() for path in tmp_path.glob("report-*")] == [b"notes \xff"]


def described(*fleet):
    places = {each.host: Place(R580) for each in fleet}
    return preflight.describe(run(places=places, queue=list(places)), DriverUpgrade(), fleet)


def test_only_the_settings_that_differ_from_their_defaults_are_printed():
    text = described(node("gpu1", soak=120, batch_size=2), node("gpu2", batch_size=2, repair=True))
    shown, _, _ = text.partition("Order")
    assert re.findall(r"(\w+)=", shown) == ["driver_version", "prometheus", "alertmanager", "batch_size", "repair"]
    assert shown.endswith(" batch_size=2\n  gpu2: repair=true\n")


def test_a_node_that_waits_gets_one_line_in_each_interval(ports, capsys):
    deadline = time.time() + 3600
    waiting = Place(route=[Step.DRAIN], started_at=1, waiting_for="Slurm job 7", deadline=deadline)
    ports.ledger.open(run(places={name: Place() for name in NAMES} | {NAMES[11]: waiting}, queue=NAMES))
    for _ in range(2):
        progress.remind(ports, 60)
    (line,) = capsys.readouterr().out.splitlines()
    assert line[9:] == f"gpu012.example (node 12 of 200): drain, waiting for Slurm job 7; deadline {clock(deadline)}"


def test_the_settings_in_effect_hold_no_secret():
    server = {"url": "https://ann:hunter2@p.test", "headers": {"Authorization": "Bearer hunter2"}}
    one = node(prometheus=server, alertmanager=server, kubectl=["kubectl", "--token", "hunter2"])
    one.blockers = ["the emptyDir of the pod ml/a"]
    text = described(one)
    assert "hunter2" not in text
    assert '"url":"https://p.test"' in text
    assert "A drain would now wait for\n  gpu1: the emptyDir of the pod ml/a" in text


@pytest.mark.parametrize(
    ("record", "phase", "note"),
    [
        ({}, "none", ""),
        ({"claim": ELSEWHERE, "queued": Queued(1, R580, ANN), "work": work(phase=Phase.DONE)}, "queued", ""),
        ({"queued": Queued(1, R580, ANN)}, "queued", "no rollout is running"),
        ({"claim": ELSEWHERE, "work": work(phase=Phase.REBOOT), "deadline": 60}, "reboot", ""),
        (
            {"claim": ELSEWHERE, "work": work(phase=Phase.REBOOT), "deadline": 40},
            "reboot",
            f"overdue since {clock(40)}",
        ),
        (
            {"claim": ELSEWHERE, "work": work(), "stop": Origin("bob", "c2")},
            "drain",
            "bob@c2 has asked its rollout to stop",
        ),
        (
            {"work": work(phase=Phase.VALIDATE, stranded="why")},
            "stranded",
            "in the phase validate: why; no rollout is running",
        ),
        ({"work": work(phase=Phase.DONE, is_reverting=True, why="as asked")}, "rolled back", "as asked"),
        (
            {"claim": ELSEWHERE, "work": work(is_reverting=True, why="no GPU.")},
            "drain",
            f"rolling back to {R570}: no GPU",
        ),
        ({"work": work(phase=Phase.ABANDONED, is_drained=True)}, "abandoned", "it is still drained"),
    ],
)
def test_a_nodes_status(record, phase, note):
    found = status.status_of(NodeRecord(**record), R570, 50, is_claimed="claim" in record)
    assert (found.phase, found.note) == (phase, note)


def test_preflight_shows_what_is_excused_and_what_the_history_lacks():
    one = node()
    excused = (Excuse("web:3", "libcuda_not_found", "old"),)
    one.plan = NodePlan(Status.OK, excused=excused, history_seconds=36000, history_gap_seconds=7200)
    text = described(one)
    assert "Excused at the gate\n  gpu1: web:3: libcuda_not_found in old" in text
    assert "as little as 10h of the look-back\n  gpu1: the data has gaps of at least 2h" in text


def test_status_counts_a_node_that_was_rolled_back_apart():
    done, back = (work(phase=Phase.DONE, is_reverting=each, started=ANN) for each in (False, True))
    works = {"gpu1": done, "gpu2": done, "gpu3": back}
    fleet = {name: status.status_of(NodeRecord(work=each), each.version, 0, False) for name, each in works.items()}
    *_, row, _, totals = status.as_table(fleet).splitlines()
    assert row.split()[:7] == ["gpu3", "rolled", "back", R570, R570, R580, "ann@control1"]
    assert totals == "3 nodes: 2 done, 1 rolled back."
