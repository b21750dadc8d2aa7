"""What a project's files declare, taken together."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from cudafloor.bundle.errors import LimitHit, within
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.loader.damage import note_if_damaged
from cudafloor.bundle.parsers.manifest import ROOT, Declared, ProjectManifest, part_of
from cudafloor.bundle.parsers.project import LOCK_PARSERS, PROJECT_PARSERS, pyproject, requirements_file

Declarations = dict[str, list[Declared]]
"""By the path of the file that has them."""
_MAX_FILES = 1000


class GroupChoice(NamedTuple):
    """The parts of a project that are to be installed. `*` represents all of a kind."""

    members: Sequence[str] = ("*",)
    """Of its workspace, by name. ROOT is the project itself."""
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    default_groups: Sequence[str] | None = ()
    """The groups that count where the project names no default ones. With None, those that it names do not either."""
    without_groups: Sequence[str] = ()

    def parts(self, member: str, project: ProjectManifest) -> list[str]:
        defaults = self.default_groups
        if defaults is not None and project.default_groups is not None:
            defaults = project.default_groups
        groups = (group for group in (*self.groups, *(defaults or ())) if group not in self.without_groups)
        extras = (part_of(member, extra) for extra in self.extras)
        return [member, *extras, *(part_of(member, group=group) for group in groups)]

    def takes(self, *names: str) -> bool:
        return any(name in self.members for name in ("*", *names))


def of_project(index: Index, directory: str, names: Iterable[str], choice: GroupChoice) -> Declarations:
    """Read the files with these names. The first lock file decides the build and version of what it has."""
    paths = {name: posixpath.join(directory, name) for name in names}
    paths = {name: path for name, path in paths.items() if index.file(path)}
    project = index.facts(f"{directory}/pyproject.toml", pyproject) or ProjectManifest()
    lock_name = next((name for name in paths if name in LOCK_PARSERS), None)
    found: Declarations = {}
    lock = ProjectManifest()
    if lock_name:
        lock = note_if_damaged(index, paths[lock_name], LOCK_PARSERS[lock_name]) or lock
        members = [name for name in lock.members if choice.takes(name)]
        members += [ROOT] if choice.takes(ROOT, project.name) else []
        found[paths[lock_name]] = lock.brought_by(part for each in members for part in choice.parts(each, project))
    locked = {each.name for each in lock.packages}
    for name in (name for name in paths if name not in LOCK_PARSERS):
        for path, packages in _of_file(index, paths[name], choice).items():
            found[path] = [each for each in packages if each.name not in locked]
    return found


def of_requirements(index: Index, path: str) -> Declarations:
    """Read a requirements file, and those that it includes."""
    found: Declarations = {}
    pending = [path]
    while pending:
        path = posixpath.normpath(pending.pop())
        if path not in found and (manifest := note_if_damaged(index, path, requirements_file)):
            found[path] = list(manifest.packages)
            pending += [posixpath.join(posixpath.dirname(path), other) for other in manifest.includes]
        if len(found) > _MAX_FILES:
            raise LimitHit("entries", f"it has more than {_MAX_FILES} requirements files")
    return found


def nearest_project(index: Index, directory: str) -> str | None:
    """Return that directory or the nearest above it that has a project, as uv finds it."""
    for each in _upwards(directory):
        if index.file(f"{each}/pyproject.toml") or index.file(f"{each}/uv.lock"):
            return each
    return None


def workspace_of(index: Index, directory: str) -> str:
    """Return the root of the workspace that has this project as a member, or else the project itself."""
    return next((each for each in _upwards(directory)[1:] if directory in _members(index, each)), directory)


def _upwards(directory: str) -> list[str]:
    start = PurePosixPath(posixpath.normpath(directory))
    return list(map(str, (start, *start.parents)))


def _members(index: Index, directory: str) -> list[str]:
    project = index.facts(f"{directory}/pyproject.toml", pyproject) or ProjectManifest()
    paths = (path for pattern in project.members for path in index.expanded(directory.rstrip("/"), pattern))
    return within(map(posixpath.normpath, paths), _MAX_FILES, "members in a workspace")


def _of_file(index: Index, path: str, choice: GroupChoice) -> Declarations:
    parser = PROJECT_PARSERS[posixpath.basename(path)]
    if parser is requirements_file:
        return of_requirements(index, path)
    if parser is pyproject:
        return dict(_of_workspace(index, path, choice))
    return {path: list((note_if_damaged(index, path, parser) or ProjectManifest()).packages)}


def _of_workspace(index: Index, path: str, choice: GroupChoice) -> Iterator[tuple[str, list[Declared]]]:
    """A root that is not a project itself represents all its members."""
    root = note_if_damaged(index, path, pyproject) or ProjectManifest()
    if choice.takes(ROOT, root.name):
        yield path, root.brought_by(choice.parts(ROOT, root))
    for member_path in (f"{each}/pyproject.toml" for each in _members(index, posixpath.dirname(path))):
        member = note_if_damaged(index, member_path, pyproject)
        if member and (choice.takes(member.name) or (choice.takes(ROOT) and not root.name)):
            yield member_path, member.brought_by(choice.parts(ROOT, member))
