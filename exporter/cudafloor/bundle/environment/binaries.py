"""The compiled files of each distribution, from its installer's records where it has any."""

from __future__ import annotations

import collections
import functools
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from cudafloor.bundle.environment.installed import Distribution, Installed
from cudafloor.bundle.errors import LimitHit
from cudafloor.bundle.facts.cuda_use import CudaUse, cuda_use
from cudafloor.bundle.facts.metadata import SMALLEST_BINARY, conda_binaries, editable_project, recorded_binaries
from cudafloor.bundle.facts.text import added_folders
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.files.node import Kind
from cudafloor.bundle.sys_path import is_environment

_LIBRARY = re.compile(r".*\.so(\.[\d.]+)?")
_NOT_A_DIRECTORY = re.compile(r"\..*|__pycache__|node_modules|.*\.(?!libs$)[A-Za-z]{1,8}")
_CROWDED = 2000
_MAX_PACKAGE_DIRECTORIES = 5000
# Outside its Python packages a project may hold datasets, so only its top is searched: `src/`, `build/lib/`.
_MAX_OTHER_DIRECTORIES, _MAX_OTHER_DEPTH = 200, 3


class Binary(NamedTuple):
    """A library or a program of a distribution."""

    name: str
    """Its path inside the environment or the project."""
    path: str
    """With every link resolved."""
    size: int
    use: CudaUse | None

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.name)

    @property
    def is_library(self) -> bool:
        return _LIBRARY.fullmatch(self.name) is not None


class Binaries:
    """The compiled files of one environment."""

    def __init__(self, installed: Installed) -> None:
        self._installed = installed
        self._index = installed.index
        self._listed: dict[Distribution, dict[str, str]] = {}

    def listed(self, distribution: Distribution) -> dict[str, str]:
        """Each file's name and path. Nothing shows yet that it exists, or is compiled."""
        if distribution not in self._listed:
            self._listed[distribution] = dict(self._list(distribution))
        return self._listed[distribution]

    def of(self, distribution: Distribution) -> Iterator[Binary]:
        seen = set()
        for name, path in self.listed(distribution).items():
            found = self._index.find(path)
            if found and found.node.kind is Kind.FILE and found.path not in seen:
                seen.add(found.path)
                use = self._index.parsed(found, cuda_use) if found.node.size >= SMALLEST_BINARY else None
                yield Binary(name, found.path, found.node.size, use)

    def overwriter(self, distribution: Distribution) -> Distribution | None:
        """Another that lists the same files and was installed later, as a CPU wheel over a GPU wheel."""
        for name, size in self._recorded(distribution).items():
            rivals = {each: theirs for each, theirs in self._claims[distribution.base, name].items() if theirs != size}
            found = self._index.find(f"{distribution.base}/{name}") if rivals else None
            if found and (winner := next((each for each in rivals if rivals[each] == found.node.size), None)):
                return winner
        return None

    @functools.cached_property
    def _claims(self) -> dict[tuple[str, str], dict[Distribution, int]]:
        claims: dict[tuple[str, str], dict[Distribution, int]] = collections.defaultdict(dict)
        for distribution in self._installed.pip.values():
            for name, size in self._recorded(distribution).items():
                claims[distribution.base, name][distribution] = size
        return claims

    def _recorded(self, distribution: Distribution) -> dict[str, int]:
        return self._index.facts(f"{distribution.metadata}/RECORD", recorded_binaries) or {}

    def _list(self, distribution: Distribution) -> Iterator[tuple[str, str]]:
        index, base, metadata = self._index, distribution.base, distribution.metadata
        if distribution.is_conda:
            yield from ((name, f"{base}/{name}") for name in index.facts(metadata, conda_binaries) or ())
        elif metadata.endswith(".egg-link"):
            for linked in (index.facts(metadata, added_folders) or ())[:1]:
                yield from _libraries_under(index, posixpath.join(base, linked))
        elif metadata.endswith(".egg"):
            yield from _libraries_under(index, metadata)
        elif project := index.facts(f"{metadata}/direct_url.json", editable_project):
            # Some build backends install the compiled files, and the others leave them in the project.
            recorded = [(name, f"{base}/{name}") for name in self._recorded(distribution) if _LIBRARY.fullmatch(name)]
            yield from recorded or _libraries_under(index, project)
        elif index.file(f"{metadata}/RECORD"):
            yield from ((name, f"{base}/{name}") for name in self._recorded(distribution))
        elif distribution.name not in self._installed.conda:  # as Debian's packages have it
            top = distribution.name.replace("-", "_")
            yield from ((f"{top}/{name}", path) for name, path in _libraries_under(index, f"{base}/{top}"))


def _libraries_under(index: Index, top: str) -> list[tuple[str, str]]:
    """For a distribution that lists no files. What lies in `build/` counts only if nothing else does."""
    libraries: list[str] = []
    queue = collections.deque([("", False)])
    visited = {True: set[str](), False: set[str]()}
    while queue:
        relative, in_package = queue.popleft()
        directory = index.folder(f"{top}/{relative}")
        if not directory or (relative and is_environment(index, directory)):
            continue
        in_package = in_package or bool(index.file(f"{directory}/__init__.py"))
        is_too_far = relative.count("/") > _MAX_OTHER_DEPTH or len(visited[False]) >= _MAX_OTHER_DIRECTORIES
        if directory in visited[in_package] or (is_too_far and not in_package):
            continue
        visited[in_package].add(directory)
        if len(visited[True]) > _MAX_PACKAGE_DIRECTORIES:
            raise LimitHit("entries", f"{top} has more than {_MAX_PACKAGE_DIRECTORIES} directories of Python code")
        for name in index.names(directory, at_most=_CROWDED):
            if _LIBRARY.fullmatch(name):
                libraries.append(f"{relative}{name}")
            elif not _NOT_A_DIRECTORY.fullmatch(name):
                queue.append((f"{relative}{name}/", in_package))
    in_place = [name for name in libraries if not name.startswith("build/")]
    return [(name, f"{top}/{name}") for name in in_place or libraries]
