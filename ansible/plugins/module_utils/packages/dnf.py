"""Driver packages on RHEL and its rebuilds, 8 to 10."""

from __future__ import annotations

import contextlib
import dataclasses
import fnmatch
import inspect
import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..programs import StepError, attempt, last_words, run
from . import dnf_api, driver_set
from .driver_set import SystemPackage
from .package_manager import POOL, NotFetched, SavedSet, Solution, units_among

_LOCKS = Path("/etc/dnf/plugins/versionlock.list")
_STREAM = Path("/etc/dnf/modules.d/nvidia-driver.module")
_DNF = ("dnf", "--disableplugin=versionlock", "--disableexcludes=main", "--assumeyes")
_OFFLINE = "--disablerepo=*"
_ONLY_THE_DATABASE = ("--justdb", "--nodeps", "--noscripts", "--notriggers", "--noplugins")


class Dnf:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._offered: list[SystemPackage] | None = None
        self.complaints: list[str] = []

    def _ask(self, function: str, *arguments: object) -> Any:
        """Calls a function of `dnf_api`, under the Python that dnf itself runs on."""
        file = self._scratch / "question.json"
        file.write_text(json.dumps([function, arguments], default=dataclasses.asdict))
        python = Path("/usr/bin/dnf").read_text(errors="replace").splitlines()[0].lstrip("#! ").split()[0]
        result = attempt(python, "-I", "-c", inspect.getsource(dnf_api), str(file))
        answer = {"error": last_words(result)} if result.returncode else json.loads(file.read_text())
        if "error" in answer:
            raise StepError(f"dnf failed: {answer['error'][:600]}")
        return answer["result"]

    def installed(self) -> list[SystemPackage]:
        locks = _locks()
        packages = (SystemPackage(**row) for row in self._ask("installed"))
        return [dataclasses.replace(each, held=any(_holds(lock, each) for lock in locks)) for each in packages]

    def owner(self, path: str) -> str | None:
        listing = run("rpm", "--query", "--queryformat", "owner %{NAME}\n", "--file", path, not_found=1)
        return next(iter(re.findall(r"(?m)^owner (\S+)", listing)), None)

    def offered(self) -> list[SystemPackage]:
        if self._offered is None:
            self._offered = [SystemPackage(**row) for row in self._ask("offered")]
        return self._offered

    def check_supported(self, driver: Sequence[SystemPackage]) -> None:
        if not driver_set.builds_module(driver):
            raise StepError("it has NVIDIA's precompiled kernel module, and with dnf only DKMS is supported")
        _check_can_hold()

    def solve(
        self, wanted: Sequence[SystemPackage], leaving: Sequence[SystemPackage], version: str, origin: str
    ) -> Solution:
        others = sorted({package.driver for package in self.offered() if package.driver} - {version})
        answer = self._ask("solve", wanted, leaving, origin, others)
        return Solution([SystemPackage(**row) for row in answer["arriving"]], answer["removed"])

    def save(self, packages: Sequence[SystemPackage], directory: Path) -> list[Path]:
        directory.mkdir(parents=True, exist_ok=True)
        lacking = [package for package in packages if not _file_of(package, directory, POOL)]
        gone = self._ask("download", lacking, str(self._scratch)) if lacking else []
        if gone:
            raise NotFetched([SystemPackage(**row) for row in gone], "no repository has that version")
        for file in self._scratch.glob("*.rpm"):
            shutil.move(str(file), directory / ".unfinished")
            (directory / ".unfinished").replace(directory / file.name)
        return [file for file in (_file_of(package, directory, POOL) for package in packages) if file]

    def way_to_fetch(self, packages: Sequence[SystemPackage]) -> str:
        return f"Put their files in {POOL}"

    def units_of(self, package: SystemPackage) -> set[str]:
        return units_among(run("rpm", "--query", "--list", _spec(package)))

    def units_in(self, file: Path) -> set[str]:
        return units_among(run("rpm", "--query", "--list", "--nosignature", "--package", str(file)))

    def simulate(
        self, saved: SavedSet, files: Sequence[Path], start: tuple[SavedSet, Sequence[Path]] | None
    ) -> list[str]:
        present, root = (start[0].packages, str(self._root_after(*start))) if start else (self.installed(), None)
        return list(self._ask("transact", list(map(str, files)), _leaving(present, saved), False, root)["removed"])

    def _root_after(self, saved: SavedSet, files: Sequence[Path]) -> Path:
        """A root that has only rpm's database, as it would be."""
        root, database = self._scratch / "root", run("rpm", "--eval", "%_dbpath").strip()
        shutil.copytree(database, f"{root}{database}", ignore=shutil.ignore_patterns("__db.*"))
        rpm = ("rpm", f"--dbpath={root}{database}", *_ONLY_THE_DATABASE)
        gone = [package for package in self.installed() if package.name in saved.absent]
        if gone:
            run(*rpm, "--erase", *map(_spec, gone))
        run(*rpm, "--upgrade", "--force", "--nosignature", "--ignoresize", *map(str, files))
        return root

    def finish_interrupted(self) -> None:
        return

    def install(self, saved: SavedSet) -> None:
        before = self.installed()
        self._ask("transact", [str(POOL / file) for file in saved.files], _leaving(before, saved), True, None)
        names = {*saved.absent, *(package.name for package in saved.packages)}
        touched = [package for package in (*before, *saved.packages) if package.name in names]
        _write_locks(_locks_without(touched), [package for package in saved.packages if package.held])
        for verb, automatic in (("remove", True), ("install", False)):
            marked = [_spec(package) for package in saved.packages if package.automatic is automatic]
            if marked:
                run(*_DNF, _OFFLINE, "mark", verb, *marked)
        _follow_stream(saved.version.partition(".")[0])

    def hold(self, packages: Sequence[SystemPackage]) -> None:
        _check_can_hold()
        _write_locks(_locks(), [package for package in packages if not package.held])

    def unhold(self, packages: Sequence[SystemPackage]) -> None:
        _write_locks(_locks_without(packages), [])


def _leaving(present: Iterable[SystemPackage], saved: SavedSet) -> list[SystemPackage]:
    """Also the other one, where an interrupted upgrade has left a part of the driver there twice."""
    present, specs = list(present), set(map(_spec, saved.packages))
    arrived = {package.name for package in present if package.driver and _spec(package) in specs}
    return [p for p in present if p.name in saved.absent or (p.name in arrived and _spec(p) not in specs)]


def _spec(package: SystemPackage) -> str:
    name, _, foreign = package.name.partition(":")
    return f"{name}-{package.version}" + (f".{foreign}" if foreign else "")


def _locks() -> list[str]:
    return _LOCKS.read_text().splitlines() if _LOCKS.exists() else []


def _locks_without(packages: Sequence[SystemPackage]) -> list[str]:
    return [lock for lock in _locks() if not any(_holds(lock, package) for package in packages)]


def _check_can_hold() -> None:
    if attempt("dnf", _OFFLINE, "versionlock", "list").returncode:
        raise StepError("it needs the package python3-dnf-plugin-versionlock, to hold the driver")


def _write_locks(others: Sequence[str], held: Sequence[SystemPackage]) -> None:
    ours = [_spec(package) if ":" in package.name else f"{_spec(package)}.*" for package in held]
    _LOCKS.write_text("".join(f"{lock}\n" for lock in (*others, *ours)))


def _holds(lock: str, package: SystemPackage) -> bool:
    """A lock is a package's full name, or a pattern such as *nvidia*580*."""
    spec = _spec(package)
    spellings = (spec, f"{spec}.{os.uname().machine}", re.sub(r"-\d+:", "-", spec) + f".{os.uname().machine}")
    return any(fnmatch.fnmatchcase(spelling, lock.strip()) for spelling in spellings)


def _follow_stream(branch: str) -> None:
    """Only so that dnf shows this branch to a person; the locks hold the version. `module switch-to` would upgrade."""
    with contextlib.suppress(FileNotFoundError):
        stream = re.search(r"(?m)^stream=(\d+)(\S*)$", _STREAM.read_text())
        if stream and stream[1] != branch:
            for flavor in (stream[2], "-open"):
                run(*_DNF, _OFFLINE, "module", "reset", "nvidia-driver")
                if not attempt(*_DNF, "module", "enable", f"nvidia-driver:{branch}{flavor}").returncode:
                    return


def _file_of(package: SystemPackage, *directories: Path) -> Path | None:
    name, _, foreign = package.name.partition(":")
    architectures = [foreign] if foreign else [os.uname().machine, "noarch"]
    files = (
        f / f"{name}-{package.version.partition(':')[2]}.{each}.rpm" for f in directories for each in architectures
    )
    return next((file for file in files if file.exists()), None)
