"""What a run prints and writes."""

import json
import time

import pytest
from plugins.plugin_utils.failure_policy import Step
from plugins.plugin_utils.screen import preflight, progress, report, status
from plugins.plugin_utils.screen.text import clock, node_list
from plugins.plugin_utils.state.ledger import Ledger, plain
from plugins.plugin_utils.state.node_record import NodeRecord, Phase, Queued
from plugins.plugin_utils.state.owner import Origin, Owner
from plugins.plugin_utils.state.run_record import NodeOutcome, Place

from cudafloor.decisions.report import Excuse, NodePlan
from cudafloor.verdict.status import Status
from tests.ansible.records import ANN, node, run, work
from tests.stand_in.host import R570, R580

NAMES = [f"gpu{number:03}.example" for number in range(1, 201)]
ELSEWHERE = Owner("elsewhere", 7, "1")


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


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


def test_a_reason_that_200_nodes_share_is_said_once(ledger):
    places = {name: Place(outcome=NodeOutcome.REFUSED, why="it has no headers") for name in NAMES}
    ledger.open(run(places=places, ended_at=ANN.at + 90))
    assert [" ".join(line.split()) for line in report.as_table(report.build(ledger)).strip().splitlines()] == [
        "NODE FROM TO OUTCOME WHY",
        "gpu[001:200].example - - refused it has no headers",
        "",
        "200 nodes in 90s: 200 refused.",
    ]


def test_earlier_reports_are_kept(tmp_path):
    for number in range(3):
        report.write({"number": number}, tmp_path / "report.json")
        time.sleep(0.02)  # a file's time moves in ticks
    assert [json.loads(path.read_text())["number"] for path in sorted(tmp_path.glob("report*.json"))] == [0, 1, 2]


def test_a_node_that_waits_gets_one_line_in_each_interval(ledger, capsys):
    deadline = time.time() + 3600
    waiting = Place(route=[Step.DRAIN], started_at=1, waiting_for="Slurm job 7", deadline=deadline)
    ledger.open(run(places={name: Place() for name in NAMES} | {NAMES[11]: waiting}, queue=NAMES))
    for _ in range(2):
        progress.remind(ledger, 60)
    (line,) = capsys.readouterr().out.splitlines()
    assert line[9:] == f"gpu012.example (node 12 of 200): drain, waiting for Slurm job 7; deadline {clock(deadline)}"


def test_the_settings_in_effect_hold_no_secret():
    server = {"url": "https://ann:hunter2@p.test", "headers": {"Authorization": "Bearer hunter2"}}
    one = node(prometheus=server, alertmanager=server, kubectl=["kubectl", "--token", "hunter2"])
    one.work, one.survey.hardware = None, {"next_kernel": ""}
    one.blockers = ["the emptyDir of the pod ml/a"]
    text = preflight.describe(run(places={"gpu1": Place(R580)}, queue=["gpu1"]), [one])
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
        ({"work": work(phase=Phase.DONE, is_reverting=True, why="as asked")}, "done", "rolled back: as asked"),
        ({"work": work(phase=Phase.ABANDONED, is_drained=True)}, "abandoned", "it is still drained"),
    ],
)
def test_a_nodes_status(record, phase, note):
    found = status.status_from({"stored": plain(NodeRecord(**record)), "loaded": R570, "now": 50})
    assert (found.phase, found.note) == (phase, note)


def test_preflight_shows_what_is_excused_and_what_the_history_lacks():
    one = node()
    one.work, one.survey.hardware = None, {"next_kernel": ""}
    excused = (Excuse("web:3", "libcuda_not_found", "old"),)
    one.plan = NodePlan(Status.OK, excused=excused, history_seconds=36000, history_gap_seconds=7200)
    text = preflight.describe(run(places={"gpu1": Place(R580)}, queue=["gpu1"]), [one])
    assert "Excused at the gate\n  gpu1: web:3: libcuda_not_found in old" in text
    assert "as little as 10h of the look-back\n  gpu1: the data has gaps of at least 2h" in text
