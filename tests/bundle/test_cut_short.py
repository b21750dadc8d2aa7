"""Evidence that is damaged or cut short never turns a failing environment into `ok`."""

import json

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
    root.package(site, "engine", "1.0", {"../../../bin/engine": ONLY_AMPERE})
    root.file(f"{site}/engine-1.0.dist-info/RECORD", "\0" * 4096)
    workload = judged(root.path / "opt/app")
    assert workload.status == "unknown"
    assert "engine-1.0.dist-info/RECORD is damaged" in workload.gaps[0].message


@pytest.mark.parametrize("record", ["", "\0" * 4096, '{"files": ["lib/libeng', "{}", '{"files":[]}'], ids=range(5))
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


@pytest.mark.parametrize("has_wheel_file", [True, False])
@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("top", ["engine", "zfast", "_Accel"])
def test_a_record_that_is_cut_after_any_row_hides_no_fault(root, top, is_sorted, has_wheel_file):
    site = root.venv("/opt/app")
    files = {f"{top}/__init__.py": "", f"{top}/ops.py": "", f"{top}/ops/core.so": ONLY_AMPERE}
    files |= {f"engine-1.0.dist-info/{name}": "" for name in ["METADATA", *["WHEEL"] * has_wheel_file]}
    root.package(site, "engine", "1.0", files)
    rows = [f"{path},sha256=x,{len(content)}\n" for path, content in files.items()]
    rows.append("engine-1.0.dist-info/RECORD,,\n")
    for count in range(len(rows) + 1):
        root.file(f"{site}/engine-1.0.dist-info/RECORD", "".join((sorted(rows) if is_sorted else rows)[:count]))
        assert judged(root.path / "opt/app").status == "fails", count


def test_files_that_no_record_lists_are_no_gap(root):
    site = root.conda("/opt/app")
    root.package(site, "six", "1.0", {"six.py": ""})
    root.file("/opt/app/conda-meta/cuda-version-12.8-h1_0.json", '{"files": [], "name": "cuda-version"}')
    root.file(f"{site}/cv2/cv2.so", library())
    root.file(f"{site}/~ngine/core.so", ONLY_AMPERE)
    root.conda_package(
        "/opt/app", "solver", "1.0", {"lib/python3.11/site-packages/fast/a.so": library(container("sm_90"))}
    )
    workload = judged(root.path / "opt/app")
    assert workload.status == "ok"
    assert [package.name for package in workload.packages] == ["solver"]


@pytest.mark.parametrize(
    ("name", "content", "status"),
    [
        ("pyvenv.cfg", bytes(80), "unknown"),
        ("lib/python3.11/site-packages/z.pth", bytes(30), "unknown"),
        ("lib/python3.11/site-packages/z.pth", b"/opt/de" + bytes(30), "unknown"),
        ("lib/python3.11/site-packages/mine.egg-link", bytes(30), "unknown"),
        ("lib/python3.11/site-packages/six-1.0.dist-info/direct_url.json", bytes(30), "unknown"),
        ("lib/python3.11/site-packages/weights.pth", b"PK\3\4" + bytes(30), "ok"),
    ],
    ids=range(6),
)
def test_a_zero_filled_file_that_leads_to_other_packages_is_not_known(root, name, content, status):
    root.package(root.venv("/opt/app"), "six", "1.0", {"six.py": ""})
    root.file(f"/opt/app/{name}", content)
    assert judged(root.path / "opt/app").status == status


def editable(root, tag, *files):
    site = root.venv("/opt/app")
    url = {"url": f"file://{root.path}/project", "dir_info": {"editable": True}}
    root.file(f"{site}/mine-1.0.dist-info/direct_url.json", json.dumps(url))
    root.file(f"{site}/mine-1.0.dist-info/WHEEL", f"Tag: {tag}\n")
    root.file(f"{site}/mine.pth", f"{root.path}/project/a/b/c/d/e/python\n")
    for name in files:
        root.file(f"/project/{name}", ONLY_AMPERE if name.endswith(".so") else "")
    return judged(root.path / "opt/app").status


WIDE = [f"lib/d{number}/0.jpg" for number in range(51)]
CROWDED = [f"lib/{number}.jpg" for number in range(2001)]


@pytest.mark.parametrize(
    "files",
    [
        [*WIDE, "lib/mine/_C.so"],
        [*CROWDED, "lib/mine/_C.so"],
        ["a/b/c/d/e/mine/_C.so"],
        ["a/b/c/d/e/python/other/_C.so"],
    ],
    ids=["wide", "crowded", "deep", "named by its .pth file"],
)
def test_no_limit_hides_an_editable_projects_own_package(root, files):
    assert editable(root, "cp311-cp311-linux_x86_64", *files) == "fails"


@pytest.mark.parametrize(("tag", "status"), [("py3-none-any", "ok"), ("cp311-cp311-linux_x86_64", "unknown")])
@pytest.mark.parametrize("dataset", [WIDE, CROWDED], ids=["wide", "crowded"])
def test_a_dataset_is_a_gap_only_if_the_projects_compiled_code_was_not_found(root, dataset, tag, status):
    assert editable(root, tag, "mine/__init__.py", *dataset) == status


def test_a_package_with_no_record_is_found_under_any_import_name(root):
    site = root.venv("/opt/app")
    root.file(f"{site}/engine-1.0.dist-info/METADATA")
    root.file(f"{site}/zfast/core.so", ONLY_AMPERE)
    assert judged(root.path / "opt/app").status == "fails"
