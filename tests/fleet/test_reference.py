"""docs/plan-and-gate.md is what playbooks are written against."""

import json
import re
from pathlib import Path

import pytest

from cudafloor.cli.gate import gate
from cudafloor.cli.plan import plan
from cudafloor.config.file import PrometheusSection
from cudafloor.decisions.report import Gate, Plan, dump_report
from cudafloor.inputs.reading import convert

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "plan-and-gate.md").read_text()


@pytest.mark.parametrize(("position", "kind"), [(0, Plan), (1, Gate)])
def test_the_examples_have_exactly_the_keys_that_are_printed(position, kind):
    example = json.loads(re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)[position])
    assert json.loads(dump_report(convert(example, kind))) == example


def test_every_flag_and_config_key_is_described():
    flags = {flag for command in (plan, gate) for parameter in command.params for flag in parameter.opts}
    assert {flag for flag in flags if f"`{flag}" not in PAGE} == {"--config.file", "--log.level", "--log.format"}
    text = (DOCS / "configuration.md").read_text()
    assert [key for key in PrometheusSection.__struct_fields__ if f"`prometheus.{key}`" not in text] == []
