"""`cudafloor explain`."""

import pty
import re
import subprocess

import pytest
from click.testing import CliRunner

from cudafloor.cli.main import main
from cudafloor.knowledge.gap_causes import GapCause
from cudafloor.knowledge.reasons import Reason
from cudafloor.monitoring.runbooks import explanations
from tests.alerts.promtool import RULE_FILES
from tests.support.processes import CUDAFLOOR

ALERTS = [name for path in RULE_FILES for name in re.findall(r"- alert: (\w+)", path.read_text())]


def explain(*arguments):
    return CliRunner().invoke(main, ["explain", *arguments])


def test_it_lists_every_alert_and_every_reason():
    assert sorted(explain().output.split()) == sorted(
        [
            *ALERTS,
            "CudaRolloutStranded",
            "CudaRolloutInterrupted",
            "CudaRolloutHalted",
            *map(str, Reason),
            *map(str, GapCause),
        ]
    )


def test_each_text_is_one_whole_section_with_no_link_to_a_file():
    for name, text in explanations().items():
        assert re.findall(r"(?m)^#+ .*", re.sub(r"(?s)```.*?```", "", text)) == [f"## {name}"]
        assert not re.search(r"\]\((?!https?:)", text), name
        if name not in map(str, GapCause):
            assert ("```sh" if name.startswith("Cuda") else "**Fix:**") in text


@pytest.mark.parametrize("name", ["CudaFloorViolated", "cudafloorviolated"])
def test_it_prints_an_alerts_runbook(name):
    result = explain(name)
    assert result.exit_code == 0
    assert result.output.startswith("## CudaFloorViolated\n")
    assert "cudafloor.fleet.upgrade" in result.output


@pytest.mark.parametrize(("name", "advice"), [("no_kernel_img", "Did you mean no_kernel_image?"), ("", "lists them")])
def test_an_unknown_name_is_refused_with_advice(name, advice):
    result = explain(name)
    assert result.exit_code == 2
    assert advice in result.output


def test_a_terminal_gets_it_formatted_and_with_each_command_on_one_line():
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as output:
        subprocess.run([CUDAFLOOR, "explain", "CudaPersistenceOff"], stdout=output, env={"COLUMNS": "40"}, check=True)
        shown = terminal.read(65536)
    assert b"nvidia-smi --query-gpu=index,persistence_mode --format=csv" in shown
    assert b"`" not in shown
