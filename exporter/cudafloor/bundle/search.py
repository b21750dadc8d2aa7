"""A short, bounded look around a root, for when the program does not show what it uses."""

from __future__ import annotations

import collections
import re
from typing import NamedTuple

from cudafloor.bundle.files.index import Found, Index
from cudafloor.bundle.files.node import Kind
from cudafloor.bundle.sys_path import is_environment

_MAX_DEPTH = 4
_MAX_FOLDERS = 1500
_MAX_FILES = 400
_CROWDED = 2000
_SMALLEST_PROGRAM = 8192
_SKIPPED_PATHS = re.compile(
    r"/(proc|sys|dev|run|etc|boot|bin|sbin|lib\w*|var/(cache|log|lib/(dpkg|apt|rpm|docker|containerd))"
    r"|usr/(bin|sbin|lib\w*|share|include|src)|usr/local/(cuda[^/]*|nvidia|share|include)|opt/nvidia)"
)
_SKIPPED_NAMES = {".git", ".cache", "node_modules", "__pycache__", "pkgs", "include", "share"}
_VOLUME_CHILDREN = (".venv", "venv", "env")
_NOT_A_PROGRAM = re.compile(r".*\.(?!so(\.|$))[A-Za-z]{1,12}")


class Sightings(NamedTuple):
    prefixes: list[str]
    """Folders with a lib/pythonX.Y under them."""
    sites: list[str]
    """Folders that hold packages directly, as `pip install --target` leaves them."""
    files: list[str]
    """What may be compiled programs."""


def search(index: Index, start: str) -> Sightings:
    seen = Sightings([], [], [])
    top = index.find(start)
    queue = collections.deque([(top, 0)] if top else [])
    visited = {top.path} if top else set()
    while queue:
        folder, depth = queue.popleft()
        mount = folder.node.device
        for child in _look_into(index, folder, seen):
            if child.path in visited or len(visited) >= _MAX_FOLDERS or depth >= _MAX_DEPTH:
                continue
            visited.add(child.path)
            if child.node.device == mount:
                queue.append((child, depth + 1))
            else:
                _probe(index, child.path, seen)
    return seen


def _look_into(index: Index, folder: Found, seen: Sightings) -> list[Found]:
    path = folder.path.rstrip("/")
    names = index.names(folder.path, at_most=_CROWDED)
    if not names and path:  # empty, or too crowded to list
        _probe(index, path, seen)
    if any(name.endswith(".dist-info") for name in names):
        seen.sites.append(folder.path)
        return []
    if "pyvenv.cfg" in names or "conda-meta" in names:
        seen.prefixes.append(path)
        seen.prefixes.extend(f"{path}/envs/{name}" for name in index.names(f"{path}/envs", at_most=_CROWDED))
        return []
    if path and "lib" in names and _has_python(index, path):
        seen.prefixes.append(path)
    children = []
    for name in names:
        if name in _SKIPPED_NAMES or name.startswith("python") or _SKIPPED_PATHS.fullmatch(f"{path}/{name}"):
            continue
        found = index.find(f"{path}/{name}")
        if not found or _SKIPPED_PATHS.fullmatch(found.path):
            continue
        if found.node.kind is Kind.FOLDER:
            children.append(found)
        elif found.node.size >= _SMALLEST_PROGRAM and not _NOT_A_PROGRAM.fullmatch(name):
            seen.files.extend([found.path] if len(seen.files) < _MAX_FILES else [])
    return children


def _has_python(index: Index, prefix: str) -> bool:
    return any(name.startswith("python") for name in index.names(f"{prefix}/lib", at_most=_CROWDED * 5))


def _probe(index: Index, path: str, seen: Sightings) -> None:
    """By names alone. A volume may be a shared filesystem with other people's environments: it is never walked."""
    if index.folder(f"{path}/etc") and index.folder(f"{path}/proc"):  # the host's root, as agents mount it
        return
    for prefix in (path, *(f"{path}/{name}" for name in _VOLUME_CHILDREN)):
        if is_environment(index, prefix):
            seen.prefixes.append(prefix)
    if path not in seen.prefixes and _has_python(index, path):
        seen.prefixes.append(path)
    if index.folder(f"{path}/nvidia") or index.file(f"{path}/torch/version.py"):
        seen.sites.append(path)
