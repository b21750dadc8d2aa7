"""Installs the real packages of each row of tests/data/packages.jsonl."""

import contextlib
import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.requirements import Requirement

from tests.support import downloads

SETUPS = list(map(json.loads, (Path(__file__).parents[1] / "data/packages.jsonl").read_text().splitlines()))
SITE = "lib/python3.11/site-packages"
# Other tests install these two in full, so they cost no download here.
_WITH_DEPENDENCIES = ("torch==2.14.1", "torch==2.13.0+cpu")
_NVIDIA_WHEEL = re.compile(r"nvidia-(.*-cu1\d|cu[a-z]+|cuda-(nvrtc|runtime))")
_NVIDIA_CONDA_PACKAGE = re.compile(r"(cuda-(cudart|cupti|nvrtc|nvtx)|libcu\w+|nccl) ")


@contextlib.contextmanager
def installed(setup):
    """The path to give to `check`. Its files are hard links into the download cache."""
    downloads.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=downloads.CACHE) as scratch:
        specs = [spec.partition(" (")[0] for spec in setup["specs"]]
        install = _LAYOUTS.get(setup["id"], _conda if setup["source"] == "conda" else _venv)
        install(Path(scratch, "setup"), specs)
        yield Path(scratch, "setup")


def _copy(source, destination, how="--link"):
    destination.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", "--remove-destination", how, f"{source}/.", destination], check=True)


def _wheels(specs):
    """The rows assume that the NVIDIA libraries which a package declares are installed with it."""
    named = {Requirement(spec).name for spec in specs}
    for spec in specs:
        if spec in _WITH_DEPENDENCIES:
            yield next(downloads.venv(spec).glob("lib/*/site-packages"))
            continue
        site = downloads.site(re.sub(r"\[.*\]", "", spec))
        yield site
        (distribution,) = importlib.metadata.distributions(path=[str(site)])
        extras = Requirement(spec).extras or {""}
        for needed in map(Requirement, distribution.requires or ()):
            applies = not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras)
            if applies and _NVIDIA_WHEEL.fullmatch(needed.name) and needed.name not in named:
                pin = "".join(str(each) for each in needed.specifier if each.operator == "==")
                yield downloads.site(needed.name + pin)


def _target(path, specs, how="--link"):
    for site in _wheels(specs):
        for record in site.glob("*.dist-info"):  # a later wheel replaces another release
            for earlier in path.glob(f"{record.name.partition('-')[0]}-*.dist-info"):
                shutil.rmtree(earlier)
        _copy(site, path, how)


def _venv(path, specs, how="--link"):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", path], check=True)
    _target(path / SITE, specs, how)


def _conda(path, specs):
    prefix = downloads.conda(*(spec for spec in specs if not spec.startswith("pip:")))
    records = [json.loads(record.read_text()) for record in prefix.glob("conda-meta/*.json")]
    needed = sorted({spec for record in records for spec in record["depends"]})
    has = {record["name"] for record in records}
    if libraries := [spec for spec in needed if _NVIDIA_CONDA_PACKAGE.match(spec) and spec.split()[0] not in has]:
        pins = [spec for spec in needed if spec.startswith("cuda-version")]
        _copy(downloads.conda(*libraries, *pins, dependencies=True), path)
    _copy(prefix, path)
    if from_pip := [spec.removeprefix("pip:") for spec in specs if spec.startswith("pip:")]:
        _target(path / SITE, from_pip)


def _uv_project(path, specs):
    _venv(path / ".venv", specs, "--symbolic-link")
    (path / "pyproject.toml").write_text('[project]\nname = "search"\n')


def _pixi_project(path, specs):
    _conda(path / ".pixi/envs/default", specs)
    (path / "pixi.toml").write_text('[workspace]\nname = "chat"\n')


def _editable(path, specs):
    project = path.with_name("project")
    (project / "search").mkdir(parents=True)
    (project / "search/__init__.py").touch()
    (project / "pyproject.toml").write_text('[project]\nname = "search"\nversion = "1.0"\n')
    (library,) = downloads.site(*specs).glob("*.libs/libfaiss*")
    (project / "search" / library.name).hardlink_to(library)
    _venv(path, [])
    pip = [sys.executable, "-m", "pip", "--python", path / "bin/python"]
    subprocess.run([*pip, "install", "--editable", project], check=True, capture_output=True)


_LAYOUTS = {"lay_uvproj": _uv_project, "lay_target": _target, "lay_edenv": _editable, "lay_pixiproj": _pixi_project}
