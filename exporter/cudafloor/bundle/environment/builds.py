"""The distributions that make up each package, and what their metadata says about how they were built."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudafloor.bundle.environment.installed import Distribution, Installed
from cudafloor.bundle.parsers.text import python_literals, toolkit_version
from cudafloor.facts.versions import CudaVersion
from cudafloor.knowledge.tables import Tables
from cudafloor.knowledge.tables.packages import KnownPackage, Role

CUDA_TAG = re.compile(r"(?<![a-z])cu(?:da)?[-_]?v?(1\d)(\d?)(?!\d)")
"""In a name or a local version: `cu128`, `cuda117`, `cuda12x`, `cuda_v13`."""


class Build(NamedTuple):
    """One distribution, or those that its row in the table joins, such as JAX's plugin and its runtime."""

    row: KnownPackage
    distributions: tuple[Distribution, ...]
    version: str | None
    """For a framework, the framework's own version, which may differ from its plugin's."""
    has_cuda: bool | None
    """None if it can be detected only from the package's files."""
    cuda: CudaVersion | None
    main_file: str | None
    """The main library that its row names. This finds it even where no installer has listed it."""
    overwriter: Distribution | None = None
    """A CPU build that is installed beside it, and whose version files are the ones on disk."""

    @property
    def label(self) -> str:
        return f"{self.row.name} {self.version or ''}".strip()


def builds_in(installed: Installed, tables: Tables) -> list[Build]:
    """The table's packages come first, in its order."""
    members: dict[KnownPackage, list[Distribution]] = {row: [] for row in tables.packages}
    for distribution in (*installed.pip.values(), *installed.conda.values()):
        members.setdefault(tables.package(distribution.name), []).append(distribution)
    return [
        build for row, found in members.items() if row.role is not Role.TOOLKIT for build in _of(installed, row, found)
    ]


def tagged(text: str) -> CudaVersion | None:
    match = CUDA_TAG.search(text)
    return CudaVersion(f"{match[1]}.{match[2]}".rstrip(".")) if match else None


def _of(installed: Installed, row: KnownPackage, members: Sequence[Distribution]) -> Iterator[Build]:
    """One for each CUDA that the row's distributions are named for."""
    stated = _stated(installed, row)
    marks = [path for pattern in row.cuda_marks for path in _matches(installed, pattern)]
    if not members and not marks and not (row.role is Role.FRAMEWORK and "__version__" in stated):
        return
    named = [installed.pip[row.name]] if row.name in installed.pip else members
    version = stated.get("__version__", "").partition("+")[0] or next((each.version for each in named), None)
    on_cpu = [each for each in members if row.is_cpu_build(each.name) or each.local.startswith("cpu")]
    if stated.get("cuda") == "None" or stated.get("is_cuda_build") == "False":
        yield Build(row, tuple(members), version, False, None, None)
        return
    cuda = CudaVersion.maybe(stated.get("cuda") or stated.get("cuda_version"))
    main_files = [path for pattern in row.main for path in _matches(installed, pattern)]
    for tag, group in _by_cuda(members, marks).items():
        main_file = next((path for path in main_files if _major(tagged(_inside(path))) in (None, _major(tag))), None)
        on_gpu = [each for each in group if "gpu" in each.name]
        is_overwritten = on_cpu and on_gpu and stated and not cuda and "is_cuda_build" not in stated
        has_cuda: bool | None
        if cuda or tag or main_file or marks or on_gpu or stated.get("is_cuda_build") == "True":
            has_cuda = True
        elif on_cpu:
            has_cuda = False
        else:  # a framework that is named without a suffix, or a mere front end such as `jax`
            has_cuda = None if row.states or row.cpu_builds or not row.is_framework else True
        # Where the row's library is in its usual place, conda's records only repeat pip's.
        kept = [each for each in group if not (main_file and each.is_conda)] or group
        kept.sort(key=lambda each: each in on_cpu)
        yield Build(row, tuple(kept), version, has_cuda, cuda or tag, main_file, on_cpu[0] if is_overwritten else None)


def _by_cuda(members: Sequence[Distribution], marks: Sequence[str]) -> dict[CudaVersion | None, list[Distribution]]:
    groups: dict[CudaVersion | None, list[Distribution]] = {}
    for distribution in members:
        groups.setdefault(tagged(distribution.name) or tagged(distribution.local), []).append(distribution)
    untagged = groups.pop(None, [])
    for tag in filter(None, (tagged(_inside(mark)) for mark in marks)):
        groups.setdefault(tag, untagged)
    return groups or {None: untagged}


def _major(cuda: CudaVersion | None) -> int | None:
    return cuda.major if cuda else None


def _inside(path: str) -> str:
    """Its last two parts. The directories above may be named for any CUDA."""
    return "/".join(path.split("/")[-2:])


def _stated(installed: Installed, row: KnownPackage) -> dict[str, str]:
    """The constants of its generated files. The first file that has one wins."""
    stated: dict[str, str] = {}
    for path in filter(None, map(installed.path, reversed(row.states))):
        if path.endswith(".py"):
            stated |= installed.index.facts(path, python_literals) or {}
        elif cuda := installed.index.facts(path, toolkit_version):
            stated["cuda_version"] = str(cuda)
    return stated


def _matches(installed: Installed, pattern: str) -> list[str]:
    """The files that a pattern with a directory in it names, as an import would find them."""
    if "/" not in pattern:
        return []
    paths = ((site, path) for site in installed.sites for path in installed.index.expanded(site, pattern))
    relatives = dict.fromkeys(path.removeprefix(f"{site}/") for site, path in paths)
    return list(filter(None, map(installed.path, relatives)))
