"""Who must change what, for a person, a spreadsheet and Ansible."""

import csv
import io

import pytest
from markdown_it import MarkdownIt

from cudafloor.decisions.report import Plan
from cudafloor.inputs.errors import InputError
from cudafloor.render.plan_export import as_csv, as_limit, as_markdown
from cudafloor.render.plan_table import print_plan
from cudafloor.verdict.status import Status
from tests.decisions.in_memory import CU13, DAY, NO_DEVICES, R570, R580, node
from tests.decisions.test_planner import POD, plan


def report(*workloads, **others):
    return Plan(
        status=Status.FAILS, node_label="", look_back_seconds=DAY, nodes=plan(R570, a=node(R580, *workloads), **others)
    )


def pods(*owners):
    return (POD | {"name": f"ml/p{number}/main", "owner": owner} for number, owner in enumerate(owners))


def test_each_owner_gets_a_row_with_the_fix_and_a_node_that_is_not_known_is_not_hidden():
    written = report(*pods("vision", "speech", "ads"), CU13, earlier={"down": node(R580)})
    rows = list(csv.DictReader(io.StringIO(as_csv(written, by_owner=True))))
    assert [(row["owner"], row["effect"], row["image"], row["nodes"]) for row in rows] == [
        *((owner, "breaks", "cu13:1", "a") for owner in ("", "ads", "speech", "vision")),
        ("", "node_not_known", "", "down"),
    ]
    assert all(row["fix"].startswith(f"Stay on {R580}") for row in rows[:-1])
    assert next(csv.DictReader(io.StringIO(as_csv(written, by_owner=False))))["owner"] == "ads, speech, vision"


def test_the_terminal_lists_owners_and_excuses(capsys):
    written = report(*pods("vision", "speech"), NO_DEVICES)
    print_plan(written, False, by_owner=True)
    text = capsys.readouterr().out
    assert (text.startswith("speech\n  Would break: cu13:1"), "\nvision\n" in text, text.count("Fix: ")) == (
        True,
        True,
        2,
    )
    print_plan(written, False)
    assert "Excused at the gate\n  old (cu12:1)  gpu_not_injected" in capsys.readouterr().out


@pytest.mark.parametrize(
    "owner", ["=cmd|' /C calc'!A0", "+1", "-x", "@SUM(1)", " =1", "0012", "1e5", "3/4", "TRUE", "'a"]
)
def test_a_name_stays_text_in_a_spreadsheet(owner):
    assert next(csv.DictReader(io.StringIO(as_csv(report(*pods(owner)), True))))["owner"] == f"'{owner}"


@pytest.mark.parametrize(
    "owner", ["a|b", "<img src=x>", "*a*_b_ __c__", "[a](b)", "`a`", "a\\|b", "&amp;", "~~a~~", "a_b"]
)
def test_a_name_stays_text_in_markdown(owner):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(as_markdown(report(*pods(owner)), True))
    cells = [[(child.type, child.content) for child in token.children] for token in tokens if token.type == "inline"]
    assert (len(cells), cells[8]) == (16, [("text", owner)])


@pytest.mark.parametrize("name", ["gpu*", "all", "a,b", "!a", "&a", "~a.*", "@file", "gpu[1:3]", "a:b", "a b", "a?"])
def test_a_name_that_ansible_would_read_as_a_pattern_is_refused(name):
    with pytest.raises(InputError, match="as a pattern"):
        as_limit(["gpu1", name])


def test_plain_names_are_listed_and_no_name_is_no_host():
    names = ["gpu-1.example", "10.0.0.1:10835", "fe80::1"]
    assert (as_limit(names).split("\n"), as_limit([])) == (names, "!all")
