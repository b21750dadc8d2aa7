import re

import pytest
import yaml
from plugins.plugin_utils.settings import VARIABLES

from cudafloor._version import __version__
from tests.ansible.controller import COLLECTION
from tests.ansible.notes import DEFAULTS, settings


def load(path):
    return yaml.safe_load((COLLECTION / path).read_text())


@pytest.mark.parametrize("role", ["cudafloor", "cudafloor_exporter"])
def test_every_variable_has_a_default_and_a_meaning(role):
    options = load(f"roles/{role}/meta/argument_specs.yml")["argument_specs"]["main"]["options"]
    assert list(options) == list(load(f"roles/{role}/defaults/main.yml"))


def test_the_plugins_read_every_variable_and_the_guide_names_no_other():
    assert list(VARIABLES) == list(DEFAULTS)
    known = {*DEFAULTS, *load("roles/cudafloor_exporter/defaults/main.yml"), "cudafloor_hosts", "cudafloor_pipelining"}
    assert set(re.findall(r"\bcudafloor_\w+", (COLLECTION.parent / "docs/upgrades.md").read_text())) <= known


def test_the_example_inventory_is_valid():
    inventory = load("example/inventory.yml")["all"]
    for group in inventory["children"].values():
        given = {name.removeprefix("cudafloor_"): value for name, value in (inventory["vars"] | group["vars"]).items()}
        assert {f"cudafloor_{name}" for name in given} <= set(DEFAULTS)
        assert settings(**given).drains == given["drains"]


def test_it_has_the_version_of_the_package_that_it_imports():
    assert load("galaxy.yml")["version"] == __version__
