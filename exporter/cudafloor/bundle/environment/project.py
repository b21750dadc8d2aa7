"""The GPU packages that a project declares and that are not installed."""

from __future__ import annotations

import itertools
import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

from cudafloor.bundle.environment.builds import CUDA_TAG
from cudafloor.bundle.environment.installed import Installed
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.loader.context import ReadContext
from cudafloor.bundle.loader.sys_path import sites_of_prefix
from cudafloor.bundle.parsers.project import PROJECT_PARSERS, Declared
from cudafloor.facts.workload import UnreadKind
from cudafloor.inputs.text import printable
from cudafloor.knowledge.tables import Tables
from cudafloor.knowledge.tables.packages import Role, is_named, normalized

_CHOOSES_EXTRAS = ("--extra", "--all-extras", "--group", "--all-groups", "--only-group")
_LEAVES_ENVIRONMENT = ("--no-sync", "--no-project", "--active")
_MOST_NAMED = 8


def note_missing_in_project(context: ReadContext, project: str, environments: Sequence[Installed]) -> None:
    """Note what the project at a path lacks, or has in another version than it has locked."""
    _note_missing(context, project, environments, with_optional=False, compares_versions=True)


def note_missing_at_start(context: ReadContext, environments: Sequence[Installed]) -> None:
    """Note what the project in a program's directory lacks. If uv will sync it, only uv's own environment counts."""
    program, words = context.program, context.program.words
    options = dict(itertools.pairwise(part for word in words for part in word.split("=", 1)))
    runs_uv = any(posixpath.basename(a) == "uv" and b not in ("pip", "tool") for a, b in itertools.pairwise(words))
    project = program.cwd
    if runs_uv:
        project = _nearest_project(
            context.index, program.absolute(options.get("--project") or options.get("--directory") or ".")
        )
    own = _environment_at(context, posixpath.join(project, program.get("UV_PROJECT_ENVIRONMENT") or ".venv"))
    if runs_uv and not set(words).intersection(_LEAVES_ENVIRONMENT):
        with_optional = any(word.startswith(_CHOOSES_EXTRAS) for word in words)
        _note_missing(context, project, [own], with_optional, compares_versions=True)
    else:
        anywhere = [own, _environment_at(context, "/usr"), *environments]
        _note_missing(context, project, anywhere, with_optional=False, compares_versions=False)


def _nearest_project(index: Index, directory: str) -> str:
    start = PurePosixPath(posixpath.normpath(directory))
    return str(next((each for each in (start, *start.parents) if index.file(f"{each}/pyproject.toml")), start))


def _environment_at(context: ReadContext, prefix: str) -> Installed:
    return Installed(context.index, context.tables, sites_of_prefix(context, prefix))


def _note_missing(
    context: ReadContext, project: str, environments: Sequence[Installed], with_optional: bool, compares_versions: bool
) -> None:
    """A lock file knows best, so the first file that declares anything decides."""
    index, tables = context.index, context.tables
    for name, parser in PROJECT_PARSERS.items():
        path = posixpath.join(project, name)
        declared = index.facts(path, parser)
        if declared is None and index.file(path):
            index.note_unread(UnreadKind.DAMAGED, path)
        if not declared:
            continue
        versions: dict[str, set[str]] = {}
        for each in declared:
            if _uses_gpu(each, tables) and (with_optional or not each.is_optional):
                versions.setdefault(normalized(each.name), set()).add(each.version if compares_versions else "")
        missing = [name for name in versions if not _is_installed(name, versions[name], environments, tables)]
        missing.sort(key=lambda name: not tables.package(name).is_framework)
        if missing:
            labels = (printable(f"{name} {max(versions[name])}".strip(), 200) for name in missing[:_MOST_NAMED])
            index.note_unread(UnreadKind.NOT_INSTALLED, path, tuple(labels))
        return


def _uses_gpu(declared: Declared, tables: Tables) -> bool:
    name, row = normalized(declared.name), tables.package(declared.name)
    if declared.is_cpu_build or row.is_cpu_build(name):
        return False
    if row.role is Role.TOOLKIT:
        return is_named(name, (*tables.runtime_distributions, *tables.cuda_distributions))
    if row.role:  # `jax` itself is only a front end
        return declared.asks_for_cuda or name != row.name or not row.cuda_marks
    # A lock file lists what such a package brings.
    is_dependent = not declared.version and is_named(name, tables.gpu_dependents)
    return declared.asks_for_cuda or is_dependent or bool(CUDA_TAG.search(name)) or name.endswith("-gpu")


def _is_installed(name: str, versions: set[str], environments: Sequence[Installed], tables: Tables) -> bool:
    """conda's name for a framework, or another build of it, does as well as the name that was declared."""
    row = tables.package(name)
    for each in (each for installed in environments for each in (*installed.pip.values(), *installed.conda.values())):
        if each.name == name and ("" in versions or each.version in versions):
            return True
        if each.name != name and row.is_framework and "" in versions and tables.package(each.name) is row:
            return True
    return False
