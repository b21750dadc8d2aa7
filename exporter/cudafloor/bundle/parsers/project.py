"""What a Python project's files say that it needs. Only names and versions leave this module."""

from __future__ import annotations

import collections
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec.toml

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob

_REQUIREMENT = re.compile(
    r"\s*([A-Za-z0-9][\w.-]{0,100})\s*(?:\[([^]]*)\])?\s*(?:==\s*([\w.+!]{1,60}))?([^;#]*)(;[^#]*)?", re.ASCII
)
_OTHER_SYSTEM = re.compile(r"""(sys_platform|platform_system) *== *['"](darwin|win32|windows)['"]""", re.IGNORECASE)
_T = TypeVar("_T")


class Declared(NamedTuple):
    """One package that a project asks for."""

    name: str
    version: str = ""
    """Only a lock file's is exact enough to compare."""
    is_optional: bool = False
    """Only an extra or a group asks for it."""
    asks_for_cuda: bool = False
    """It has an extra such as `cuda12`."""
    is_cpu_build: bool = False


class _Dependency(msgspec.Struct):
    name: str
    marker: str = ""
    extra: tuple[str, ...] = ()


class _Locked(msgspec.Struct, rename="kebab"):
    """A package of uv.lock, poetry.lock or pylock.toml."""

    name: str
    version: str = ""
    source: dict[str, Any] = {}
    optional: bool = False
    groups: tuple[str, ...] = ("main",)
    marker: str = ""


class _UvLocked(_Locked, rename="kebab"):
    dependencies: tuple[_Dependency, ...] = ()
    optional_dependencies: dict[str, tuple[_Dependency, ...]] = {}


class _UvLock(msgspec.Struct):
    package: tuple[_UvLocked, ...] = ()


class _FlatLock(msgspec.Struct):
    package: tuple[_Locked, ...] = ()
    packages: tuple[_Locked, ...] = ()


class _Project(msgspec.Struct, rename="kebab"):
    dependencies: tuple[str, ...] = ()
    optional_dependencies: dict[str, tuple[str, ...]] = {}


class _Pyproject(msgspec.Struct):
    project: _Project = msgspec.field(default_factory=_Project)
    tool: dict[str, dict[str, Any]] = {}


def uv_lock(blob: Blob) -> tuple[Declared, ...]:
    """What the project itself does not need, directly or through others, is optional."""
    packages = _toml(blob, _UvLock).package
    by_name = collections.defaultdict(list)
    for package in packages:
        by_name[package.name].append(package)
    pending = [(each.name, "") for each in packages if "." in (each.source.get("editable"), each.source.get("virtual"))]
    pending = pending or [(name, "") for name in by_name]
    needed = set()
    while pending:
        name, extra = wanted = pending.pop()
        if wanted in needed:
            continue
        needed.add(wanted)
        for package in by_name[name]:
            for each in package.optional_dependencies.get(extra, ()) if extra else package.dependencies:
                if _is_for_linux(each.marker):
                    pending += [(each.name, part) for part in ("", *each.extra)]
    return tuple(_locked(each, is_optional=(each.name, "") not in needed) for each in packages)


def flat_lock(blob: Blob) -> tuple[Declared, ...]:
    """poetry.lock or pylock.toml."""
    lock = _toml(blob, _FlatLock)
    return tuple(
        _locked(each, each.optional or "main" not in each.groups or " in " in each.marker)
        for each in (*lock.package, *lock.packages)
        if _is_for_linux(each.marker)
    )


def pyproject(blob: Blob) -> tuple[Declared, ...]:
    document = _toml(blob, _Pyproject)
    extras = [line for lines in document.project.optional_dependencies.values() for line in lines]
    declared = [*_required(document.project.dependencies), *(d._replace(is_optional=True) for d in _required(extras))]
    poetry = document.tool.get("poetry", {}).get("dependencies")
    for name, wanted in poetry.items() if isinstance(poetry, dict) else ():
        declared.append(Declared(name, is_optional=isinstance(wanted, dict) and bool(wanted.get("optional"))))
    return tuple(declared)


def requirements_file(blob: Blob) -> tuple[Declared, ...]:
    data = blob.whole()
    if b"\0" in data:
        raise Malformed("it is not UTF-8")
    return tuple(_required(data.decode("utf-8-sig", errors="replace").splitlines()))


PROJECT_PARSERS: dict[str, Callable[[Blob], tuple[Declared, ...]]] = {
    "uv.lock": uv_lock,
    "poetry.lock": flat_lock,
    "pylock.toml": flat_lock,
    "pyproject.toml": pyproject,
    "requirements.txt": requirements_file,
}


def _toml(blob: Blob, kind: type[_T]) -> _T:
    try:
        return msgspec.toml.decode(blob.whole().decode("utf-8-sig"), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Malformed("it is not the TOML that it should be") from error


def _locked(package: _Locked, is_optional: bool) -> Declared:
    version, _, local = package.version.partition("+")
    return Declared(package.name, version, is_optional, is_cpu_build=local.startswith("cpu"))


def _required(lines: Iterable[str]) -> Iterator[Declared]:
    for match in filter(None, map(_REQUIREMENT.match, lines)):
        name, extras, version, _, marker = match.groups(default="")
        if _is_for_linux(marker):
            yield Declared(name, asks_for_cuda="cuda" in extras.lower(), is_cpu_build="+cpu" in version)


def _is_for_linux(marker: str) -> bool:
    return " or " in marker or not _OTHER_SYSTEM.search(marker)
