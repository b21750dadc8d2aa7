import sys

import pytest

from cudafloor.knowledge.own_yaml import read_own_yaml


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "rows.yml").write_text("driver: 550.120")
    assert read_own_yaml(str(tmp_path / "rows.yml")) == {"driver": "550.120"}
    return tmp_path / "rows.yml"


def test_the_second_reading_needs_no_parser(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert read_own_yaml(str(table)) == {"driver": "550.120"}


def test_an_edit_takes_effect_at_once(table):
    table.write_text("driver: 550.121")
    assert read_own_yaml(str(table)) == {"driver": "550.121"}


@pytest.mark.parametrize("kept", [0, 9])
def test_a_cache_that_is_cut_short_is_passed_over(table, kept):
    cache = table.parent / "__pycache__/rows.yml.json"
    cache.write_bytes(cache.read_bytes()[:kept])
    assert read_own_yaml(str(table)) == {"driver": "550.120"}
