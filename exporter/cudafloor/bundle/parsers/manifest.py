"""What a project declares, in one form for every kind of file. Only names, versions and paths are kept."""

from __future__ import annotations

import collections
import fnmatch
import re
import urllib.parse
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cudafloor.knowledge.tables.packages import normalized

ROOT = "."
"""The project that a file belongs to."""
_REQUIREMENT = re.compile(
    r"\s*([A-Za-z0-9][\w.-]{0,100})\s*(?:\[([^]]{0,999})\]\s*)?(?:===?\s*(\d[\w.+!*]{0,60}))?([^;#]*)(;[^#]*)?",
    re.ASCII,
)
_WHEEL = re.compile(r"[/\s]([A-Za-z0-9][\w.]{0,100})-(\d[\w.+!]{0,60})-[\w.-]{1,200}\.whl\b", re.ASCII)
_OTHER_SYSTEM = re.compile(r"""(sys_platform|platform_system) *== *['"](darwin|win32|windows)['"]""", re.IGNORECASE)
_WITHOUT_CUDA = ("cpu", "rocm", "xpu")
_INDEX_WITHOUT_CUDA = re.compile(r"/whl/(?:nightly/|test/)?(?:cpu|rocm|xpu)")
_LONGEST_LINE = 4000


def part_of(project: str, extra: str = "", group: str = "") -> str:
    """Return the key of a project's own dependencies, or of one of its extras or groups."""
    if extra:
        return f"{project} extra {normalized(extra)}"
    return f"{project} group {normalized(group)}" if group else project


class Declared(NamedTuple):
    """One package that a project asks for."""

    name: str
    version: str = ""
    """An exact version without its local part, or nothing."""
    local: str = ""
    part: str = ROOT
    """The key of what brings it in."""
    asks_for_cuda: bool = False
    """It has an extra such as `cuda12`."""
    is_locked: bool = False

    @property
    def is_cpu_build(self) -> bool:
        """A build for another maker's GPUs counts too."""
        return self.local.startswith(_WITHOUT_CUDA)


class ProjectManifest(NamedTuple):
    """One file's declarations."""

    packages: tuple[Declared, ...] = ()
    edges: tuple[tuple[str, str], ...] = ()
    """The first part brings in the second."""
    name: str = ""
    members: tuple[str, ...] = ()
    """Of a workspace: patterns for their directories in pyproject.toml, and their names in uv.lock."""
    default_groups: tuple[str, ...] | None = None
    includes: tuple[str, ...] = ()
    """Other requirements files, relative to this one."""

    def brought_by(self, patterns: Iterable[str]) -> list[Declared]:
        """Return the packages that the parts with such keys need, directly or through others."""
        following = collections.defaultdict(list)
        for part, other in self.edges:
            following[part].append(other)
        parts = {*following, *(each.part for each in self.packages)}
        pending = [part for each in patterns for part in (fnmatch.filter(parts, each) if "*" in each else [each])]
        reached = set()
        while pending:
            if (part := pending.pop()) not in reached:
                reached.add(part)
                pending += following[part]
        return [each for each in self.packages if each.part in reached]


def required(lines: Iterable[str], part: str = ROOT) -> Iterator[Declared]:
    """Read requirements, which may be the URLs or paths of wheels. Anything else is skipped."""
    for line in lines:
        text = line[:_LONGEST_LINE].partition(" #")[0]
        if text.lstrip().startswith(("#", "-")) or not is_for_linux(text):
            continue
        if wheel := _WHEEL.search(f" {urllib.parse.unquote(text)}"):
            yield declared(wheel[1], wheel[2], part)
        elif (match := _REQUIREMENT.match(text)) and not match[4].startswith((":", "/", "+")):
            name, extras, version, _, _ = match.groups(default="")
            yield declared(name, "" if "*" in version else version, part)._replace(
                asks_for_cuda="cuda" in extras.lower()
            )


def declared(name: str, version: str = "", part: str = ROOT) -> Declared:
    public, _, local = version.partition("+")
    return Declared(normalized(name), public, local, part)


def from_index(url: str) -> Iterator[Declared]:
    """PyTorch's indexes without CUDA decide the build of torch, even beside PyPI: a local version sorts higher."""
    if _INDEX_WITHOUT_CUDA.search(url):
        yield declared("torch", "+cpu")


def is_for_linux(marker: str) -> bool:
    return " or " in marker or not _OTHER_SYSTEM.search(marker)
