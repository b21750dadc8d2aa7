"""Evidence that is damaged or cut short never turns a failing environment into `ok`."""

import pytest

from cudafloor.bundle.loader import sys_path
from cudafloor.bundle.sources import search
from tests.support.binaries import container, library
from tests.support.cards import gaps, on
from tests.support.roots import program, read_path

ONLY_AMPERE = library(container("sm_80"))
RECORD = "engine/__init__.py,sha256=x,0\nengine/core.so,sha256=x,9000\nengine-1.0.dist-info/RECORD,,\n"


def judged(path):
    return on("580.95.05", "9.0", read_path(str(path)))


@pytest.mark.parametrize("record", [RECORD, "", "\0" * 4096, RECORD[:30], RECORD[:36]], ids=range(5))
def test_a_damaged_record_does_not_hide_a_fault(root, record):
    site = root.venv("/opt/app")
    root.package(site, "engine", "1.0", {"engine/__init__.py": "", "engine/core.so": ONLY_AMPERE})
    root.file(f"{site}/engine-1.0.dist-info/RECORD", record)
    assert judged(root.path / "opt/app").status == "fails"


def test_a_damaged_record_whose_files_cannot_be_found_is_not_known(root):
    site = root.venv("/opt/app")
    root.package(site, "engine", "1.0", {"elsewhere/core.so": ONLY_AMPERE})
    root.file(f"{site}/engine-1.0.dist-info/RECORD", "\0" * 4096)
    workload = judged(root.path / "opt/app")
    assert workload.status == "unknown"
    assert "engine-1.0.dist-info/RECORD is damaged" in workload.gaps[0].message


@pytest.mark.parametrize("record", ["", "\0" * 4096, '{"files": ["lib/libeng'], ids=range(3))
def test_a_damaged_conda_record_is_not_known(root, record):
    root.conda("/opt/app")
    root.conda_package("/opt/app", "engine", "1.0", {"lib/libengine.so": ONLY_AMPERE})
    assert judged(root.path / "opt/app").status == "fails"
    root.file("/opt/app/conda-meta/engine-1.0-h1_0.json", record)
    assert judged(root.path / "opt/app").status == "unknown"


def test_every_pth_file_is_read_or_the_answer_is_not_known(root, monkeypatch):
    site = root.venv("/opt/app")
    for number in range(64):
        root.file(f"{site}/a{number}.pth", "import os\n")
    root.file(f"{site}/z.pth", "../../../deps\n")
    root.package("/opt/app/deps", "engine", "1.0", {"engine/core.so": ONLY_AMPERE})
    assert judged(root.path / "opt/app").status == "fails"
    monkeypatch.setattr(sys_path, "_MAX_ADDED", 64)
    assert judged(root.path / "opt/app").status == "unknown"


def test_a_search_goes_on_until_it_finds_cuda_or_says_that_it_stopped(root):
    root.file("/bin/sh", library())
    root.file("/srv/a/b/c/d/e/f/server", ONLY_AMPERE)
    assert on("580.95.05", "9.0", root.read(program("sh"), thorough=search.ON_REQUEST)).status == "fails"
    stopped = on("580.95.05", "9.0", root.read(program("sh"), thorough=search.ON_REQUEST._replace(depth=5)))
    assert stopped.status == "unknown"
    assert "unreadable" in gaps(stopped)
