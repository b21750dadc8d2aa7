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
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.files.node import Kind
from cudafloor.bundle.loader.sys_path import is_environment
from cudafloor.bundle.parsers.cuda_use import CudaUse, cuda_use
from cudafloor.bundle.parsers.elf import has_sections
from cudafloor.bundle.parsers.metadata import (
    SMALLEST_BINARY,
    conda_record,
    editable_project,
    top_level_names,
    wheel_record,
)
from cudafloor.bundle.parsers.text import added_folders
from cudafloor.facts.workload import UnreadKind

_LIBRARY = re.compile(r".*\.so(\.[\d.]+)?")
_NOT_A_DIRECTORY = re.compile(r"\..*|__pycache__|node_modules|.*\.(?!libs$)[A-Za-z]{1,8}")
_NAMED_FOR_CUDA = re.compile(r"cuda|gpu")
_CROWDED = 2000
_MAX_PACKAGE_DIRECTORIES = 5000
# Outside its Python packages a project may hold datasets, so there only a few small directories are searched.
_MAX_OTHER_DIRECTORIES, _MAX_DISTANCE, _MAX_SUBDIRECTORIES = 500, 4, 50
_FOREIGN_NAMES = ("third_party", "thirdparty", "3rdparty", "vendor", "external")


class Binary(NamedTuple):
    """A library or a program of a distribution."""

    name: str
    """Its path inside the environment or the project."""
    path: str
    """With every link resolved."""
    size: int
    use: CudaUse | None
    is_cut_short: bool = False
    """It is smaller than its installer recorded, and is no longer valid ELF. Its `size` is the recorded one."""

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
        """Each file's name and path. The file may not exist, and may not be compiled code."""
        if distribution not in self._listed:
            self._listed[distribution] = dict(self._list(distribution))
        return self._listed[distribution]

    def of(self, distribution: Distribution) -> Iterator[Binary]:
        sizes, seen = self._recorded(distribution), set()
        for name, path in self.listed(distribution).items():
            found = self._index.find(path)
            if found and found.node.kind is Kind.FILE and found.path not in seen:
                seen.add(found.path)
                use = self._index.parsed(found, cuda_use) if found.node.size >= SMALLEST_BINARY else None
                binary = Binary(name, found.path, found.node.size, use)
                recorded = sizes.get(name, 0) if binary.is_library else 0
                is_cut_short = binary.size < recorded and not self._index.facts(found.path, has_sections)
                yield binary._replace(size=recorded, is_cut_short=True) if is_cut_short else binary

    def overwriter(self, distribution: Distribution) -> Distribution | None:
        """A distribution that overwrote its files later, such as a CPU wheel installed over a GPU wheel."""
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
        return dict(claims)

    def _recorded(self, distribution: Distribution) -> dict[str, int]:
        record = self._index.facts(f"{distribution.metadata}/RECORD", wheel_record)
        return record.sizes if record else {}

    def _list(self, distribution: Distribution) -> Iterator[tuple[str, str]]:
        index, base, metadata = self._index, distribution.base, distribution.metadata
        if distribution.is_conda:
            yield from ((name, f"{base}/{name}") for name in self._in_conda_record(distribution))
        elif metadata.endswith(".egg-link"):
            for linked in (index.facts(metadata, added_folders) or ())[:1]:
                yield from _libraries_under(index, posixpath.join(base, linked))
        elif metadata.endswith(".egg"):
            yield from _libraries_under(index, metadata)
        elif project := index.facts(f"{metadata}/direct_url.json", editable_project):
            # Some build backends install the compiled files, and the others leave them in the project.
            recorded = [(name, f"{base}/{name}") for name in self._recorded(distribution) if _LIBRARY.fullmatch(name)]
            yield from recorded or _libraries_under(index, project)
        else:
            yield from ((name, f"{base}/{name}") for name in self._recorded(distribution))
            if not self._has_whole_record(distribution):
                found = self._in_own_directories(distribution)
                yield from ((name, path) for name, path in found if (base, name) not in self._claims)

    def _in_conda_record(self, distribution: Distribution) -> tuple[str, ...]:
        record = self._index.facts(distribution.metadata, conda_record)
        is_cuda_build = _NAMED_FOR_CUDA.search(posixpath.basename(distribution.metadata))
        if not record or (is_cuda_build and not record.lists_files):
            self._index.note_unread(UnreadKind.DAMAGED, distribution.metadata)
        return record.binaries if record else ()

    def _has_whole_record(self, distribution: Distribution) -> bool:
        """Debian's packages and slimmed images have no RECORD. One that is damaged is noted."""
        index, path = self._index, f"{distribution.metadata}/RECORD"
        record = index.facts(path, wheel_record)
        if record and not record.is_garbled and record.is_finished:
            return not self._ends_early(distribution, record.last_path)
        if record and (record.is_garbled or index.file(f"{distribution.metadata}/WHEEL")):
            index.note_unread(UnreadKind.DAMAGED, path)
            return False
        if record and record.last_path:
            return not self._ends_early(distribution, record.last_path)
        in_conda = self._installed.conda.get(distribution.name)
        return bool(in_conda and self._in_conda_record(in_conda))

    def _ends_early(self, distribution: Distribution, last_path: str) -> bool:
        """Whether a sorted RECORD was cut between two rows: its package then has files that sort after the last."""
        top, *below = last_path.split("/")
        own = distribution.likely_imports[0]
        if top.endswith(".dist-info"):  # a RECORD that is not sorted ends with its own row
            return (
                not last_path.endswith("/RECORD")
                and own > top
                and bool(self._index.folder(f"{distribution.base}/{own}"))
            )
        if top != own:  # other distributions may share that directory
            return False
        directory = f"{distribution.base}/{top}"
        for part in below:
            if any(name > part and name != "__pycache__" for name in self._index.names(directory)):
                return True
            directory += f"/{part}"
        return False

    def _in_own_directories(self, distribution: Distribution) -> Iterator[tuple[str, str]]:
        index, base = self._index, distribution.base
        whole, first = distribution.likely_imports
        stated = index.facts(f"{distribution.metadata}/top_level.txt", top_level_names) or ()
        for top in dict.fromkeys((whole, f"{whole}.libs", first, *stated)):
            yield from ((f"{top}/{name}", path) for name, path in _libraries_under(index, f"{base}/{top}"))
        for name in index.names(base) if stated else ():
            if name.partition(".")[0] in stated and _LIBRARY.fullmatch(name):
                yield name, f"{base}/{name}"


def _libraries_under(index: Index, top: str) -> list[tuple[str, str]]:
    """For a distribution that lists no files. What lies in `build/` counts only if nothing else does."""
    libraries: list[str] = []
    queue = collections.deque([("", 0)])  # with each directory's distance from the top, or from a Python package
    packages, others = set[str](), set[str]()
    while queue:
        relative, distance = queue.popleft()
        directory = index.folder(f"{top}/{relative}")
        if not directory or directory in packages or directory in others:
            continue
        if index.file(f"{directory}/__init__.py"):
            packages.add(directory)
            distance = 0
        elif relative and (len(others) >= _MAX_OTHER_DIRECTORIES or _is_foreign(index, directory)):
            continue
        else:
            others.add(directory)
        if len(packages) > _MAX_PACKAGE_DIRECTORIES:
            raise LimitHit("entries", f"{top} has more than {_MAX_PACKAGE_DIRECTORIES} Python packages")
        names = index.names(directory) if directory in packages else index.names_if_few(directory, _CROWDED)
        libraries += [f"{relative}{name}" for name in names if _LIBRARY.fullmatch(name)]
        below = [name for name in names if not _NOT_A_DIRECTORY.fullmatch(name)]
        if distance == 0 or (distance < _MAX_DISTANCE and len(below) <= _MAX_SUBDIRECTORIES):
            queue.extend((f"{relative}{name}/", distance + 1) for name in below)
    in_place = [name for name in libraries if not name.startswith("build/")]
    return [(name, f"{top}/{name}") for name in in_place or libraries]


def _is_foreign(index: Index, directory: str) -> bool:
    """Whether it holds third-party code."""
    return posixpath.basename(directory) in _FOREIGN_NAMES or is_environment(index, directory)
