"""What a plan looks like in a terminal."""

import pytest

from cudafloor.checks.finding import Gap
from cudafloor.decisions.report import Candidate, Entry, NodePlan, Plan
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.render.plan_table import print_plan
from cudafloor.verdict.status import Status
from cudafloor.verdict.wording import word_gap

DAY = 86400.0
MESSAGE = "torch 2.14.1 bundles CUDA 13.0, which needs driver 580 or newer; this host would run 570."


def node(status=Status.OK, history_seconds=DAY, **fields):
    return NodePlan(status, known=True, driver=DriverVersion("580.95.05"), history_seconds=history_seconds, **fields)


def broken_by(*numbers):
    entries = (Entry(f"registry.example/ml/trainer-{n}:v7", "driver_below_floor", message=MESSAGE) for n in numbers)
    return node(Status.FAILS, breaks=tuple(entries))


@pytest.fixture
def lines(capsys, monkeypatch):
    def lines(nodes, is_verbose=False, columns=None, **fields):
        if columns:
            monkeypatch.setenv("FORCE_COLOR", "1")  # rich then takes the output for a terminal
            monkeypatch.setenv("NO_COLOR", "1")
            monkeypatch.setenv("TERM", "xterm")
            monkeypatch.setenv("COLUMNS", str(columns))
        status = Status.worst(each.status for each in nodes)
        named = {f"gpu{number:03}:10835": each for number, each in enumerate(nodes)}
        fields = {"driver": DriverVersion("570"), "node_label": "instance", "look_back_seconds": DAY} | fields
        print_plan(Plan(status=status, nodes=named, **fields), is_verbose)
        return capsys.readouterr().out.splitlines()

    return lines


def test_a_failing_plan_for_200_nodes_fits_on_a_screen_with_the_worst_first_and_the_totals_last(lines):
    driverless = node(broken=True, failing_now=(Entry(None, "driver_missing"),))
    nodes = [broken_by(15, number % 15) for number in range(100)] + [node()] * 97
    shown = lines([*nodes, driverless, *[NodePlan(Status.UNKNOWN, "it is not being scraped")] * 2])
    assert len(shown) <= 40
    assert shown[1].split()[:4] == ["registry.example/ml/trainer-15:v7", "driver_below_floor", "100", "nodes:"]
    assert shown[-1] == (
        "Status: fails. On R570, 100 of 200 nodes are blocked by 16 images; 2 not known, 1 broken, 97 can go."
    )


def test_rows_that_do_not_fit_are_counted_and_verbose_lists_them(lines):
    nodes = [broken_by(number) for number in range(200)]
    short, full = lines(nodes), "\n".join(lines(nodes, is_verbose=True))
    assert len(short) <= 40
    assert short[0] == "Would break (20 of 200; --verbose lists all)"
    assert [n for n in range(200) if f"trainer-{n}:v7" not in full or f"gpu{n:03}:10835" not in full] == []


def test_a_short_history_is_said(lines):
    assert lines([node(history_seconds=30), node()]) == [
        "On 1 node the data goes back only 30s of the 24h look-back. Workloads from before that were not seen.",
        "Status: ok. On R570, 2 of 2 nodes can go.",
    ]


def test_a_recommendation_comes_last(lines):
    candidates = (Candidate(570, "lts", 2), Candidate(595, "production", 1))
    last = lines([node(), node()], candidates=candidates)[-1]
    assert last == "Recommended: R570 (long-term support) suits 2 of 2 nodes. R595 suits 1."


def test_a_branch_that_is_not_known_to_suit_any_node_is_not_recommended(lines):
    last = lines([node(Status.UNKNOWN)], candidates=(Candidate(570, "lts", 0),))[-1]
    assert last == "Least bad: R570 (long-term support) suits 0 of 1 node."


def test_a_long_image_name_leaves_room_for_its_reason_and_its_count_in_80_columns(lines):
    image = "123456789012.dkr.ecr.us-east-1.amazonaws.com/ml-platform/research/trainer:v7"
    nodes = [node(Status.FAILS, breaks=(Entry(image, "driver_below_floor"),))] * 100
    row = lines(nodes, columns=80)[1]
    assert row == "  12345678901...m/ml-platform/research/trainer:v7  driver_below_floor  100 nodes"


def test_nodes_whose_causes_differ_only_in_an_age_share_a_row(lines):
    why = "a downgrade, and its data goes back only {}s of the 24h look-back; wait, or shorten --look-back"
    nodes = [node(Status.UNKNOWN, why=why.format(30 + number % 60)) for number in range(200)]
    assert len(lines(nodes)) == 4
    assert f"for example, {why.format(30)}  200 nodes" in lines(nodes)[1]
    assert len(lines(nodes, columns=80)) <= 40


def test_exporters_that_are_too_old_to_show_everything_are_named(lines):
    too_old = word_gap(Gap.of(Link.LIBCUDA, GapCause.EXPORTER_TOO_OLD))
    shown = "\n".join(lines([node(), node(gaps=(too_old,))]))
    assert "too old" in shown
    assert "gpu001:10835" in shown
    assert "gpu000:10835" not in shown
