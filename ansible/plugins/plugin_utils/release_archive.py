"""The controller's own cudafloor, packed with the wheels that it needs on a node's platform.

pip runs only here, so a node needs neither pip nor a network. PIP_INDEX_URL, PIP_FIND_LINKS and the like apply.
"""

from __future__ import annotations

import hashlib
import importlib.metadata
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import cudafloor
from cudafloor._version import __version__

from ..module_utils.programs import StepError, attempt, last_words
from ..module_utils.state_files import locked

_PACKAGE = Path(cudafloor.__file__).parent


def _sources() -> list[Path]:
    return sorted(path for path in _PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)


def _applicable(requirements: Iterable[str] | None, platform: dict[str, Any]) -> list[Requirement]:
    """pip reads markers for the Python that it runs on, whatever --python-version says."""
    node = {
        "python_version": platform["version"],
        "python_full_version": f"{platform['version']}.99",
        "platform_machine": platform["machine"],
        "platform_system": "Linux",
        "sys_platform": "linux",
        "extra": "",
    }
    parsed = map(Requirement, requirements or ())
    return [each for each in parsed if each.marker is None or each.marker.evaluate(node)]


def release_name(platform: dict[str, Any]) -> str:
    digest = hashlib.sha256(repr([platform[key] for key in ("python", "version", "machine", "glibc")]).encode())
    digest.update(repr(sorted(map(str, _applicable(importlib.metadata.requires("cudafloor"), platform)))).encode())
    for path in _sources():
        digest.update(f"{path.relative_to(_PACKAGE)}\0".encode() + path.read_bytes())
    return f"{__version__}-{digest.hexdigest()[:12]}"


def archive_for(platform: dict[str, Any]) -> Path:
    """Built once for all the nodes of one platform."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cudafloor")
    archive = cache / f"release-{release_name(platform)}.zip"
    with locked(archive):
        if not archive.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _download(platform, Path(scratch))
                _pack(Path(scratch)).replace(archive)
    return archive


def _download(platform: dict[str, Any], folder: Path) -> None:
    glibcs = range(int(platform["glibc"].split(".")[1]), 16, -1)
    tags = [f"--platform=manylinux{kind}_{platform['machine']}" for kind in (*(f"_2_{n}" for n in glibcs), "2014")]
    pip = (sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", f"--dest={folder}")
    wanted, have = _applicable(importlib.metadata.requires("cudafloor"), platform), set()
    while wanted:
        names = [f"{each.name}{each.specifier}" for each in wanted]
        result = attempt(*pip, f"--python-version={platform['version']}", *tags, *names)
        if result.returncode:
            kind = f"Python {platform['version']} on {platform['machine']}"
            raise StepError(f"the controller cannot get the wheels for {kind}: {last_words(result)}")
        have |= {canonicalize_name(each.name) for each in wanted}
        wheels = importlib.metadata.distributions(path=list(map(str, folder.glob("*.whl"))))
        needs = (each for wheel in wheels for each in _applicable(wheel.requires, platform))
        wanted = [each for each in needs if canonicalize_name(each.name) not in have]


def _pack(folder: Path) -> Path:
    with zipfile.ZipFile(folder / "release.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in _sources():
            archive.writestr(str(path.relative_to(_PACKAGE.parent)), path.read_bytes())
        for wheel in map(zipfile.ZipFile, sorted(folder.glob("*.whl"))):
            with wheel:
                for name in wheel.namelist():
                    archive.writestr(name, wheel.read(name))
    return folder / "release.zip"
