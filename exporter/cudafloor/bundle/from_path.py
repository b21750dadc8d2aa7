"""The bundle at a path that someone gives to `check`."""

from __future__ import annotations

import os
import zipfile

from msgspec.structs import replace

from cudafloor.bundle import sys_path, toolkit
from cudafloor.bundle.errors import Unreadable
from cudafloor.bundle.facts.elf import is_elf
from cudafloor.bundle.files.disk import DiskNode
from cudafloor.bundle.files.index import Index
from cudafloor.bundle.files.wheel import WheelNode
from cudafloor.bundle.program import Program, kept_variables
from cudafloor.bundle.resolve import Resolver, assemble
from cudafloor.card.errors import InputError
from cudafloor.card.text import printable
from cudafloor.card.workload import Bundle, Evidence, Workload

# What the caller's shell would do to that environment if it ran it. Nothing else of this machine counts.
_INHERITED = ("LD_LIBRARY_PATH", "TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH")


def read_path(path: str) -> Workload:
    """An environment, a site-packages folder, a wheel, a program, a toolkit or a root filesystem."""
    name = printable(path)
    try:
        os.stat(path)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    try:
        workload = _read(os.path.abspath(path), name)
    except Unreadable as error:
        workload = error.as_workload()
    except OSError as error:
        workload = Workload(error=f"it could not be read: {error.strerror}")
    return replace(workload, name=name)


def _read(path: str, name: str) -> Workload:
    if path.lower().endswith(".whl") and os.path.isfile(path):
        return _read_wheel(path, name)
    index = Index(DiskNode.root("/"))
    is_root = any(index.folder(f"{path}/{top}") for top in ("etc", "usr", "opt"))
    if is_root and not sys_path.is_environment(index, path) and not sys_path.has_packages(index, path):
        return Resolver(Index(DiskNode.root(path))).workload([Program()])
    resolver = Resolver(index, uses_image=False)
    variables = kept_variables(f"{key}={os.environ[key]}" for key in _INHERITED if key in os.environ)
    program = Program((path,), variables, os.getcwd())
    if os.path.isdir(path):
        found = resolver.with_compat(_read_folder(index, resolver, program, path), program)
    elif index.facts(path, is_elf) or sys_path.interpreter_of(index, program, path):
        found = resolver.of_program(program)
    else:
        raise InputError(f"{name}: not an environment, a wheel, a 64-bit program or a root filesystem")
    if not found and index.denied:
        raise Unreadable(f"no right to read {index.denied}")
    return assemble([found] if found else [])


def _read_folder(index: Index, resolver: Resolver, program: Program, path: str) -> list[Bundle]:
    if sys_path.has_packages(index, path):
        return resolver.of_sites(program, [index.folder(path) or path], Evidence.PROGRAM)
    if found := resolver.of_prefix(program, path, Evidence.PROGRAM):
        return found
    if cuda := toolkit.toolkit_at(index, path):
        return [Bundle(cuda, evidence=Evidence.TOOLKIT, location=printable(path))]
    return resolver.found_under(program, path)


def _read_wheel(path: str, name: str) -> Workload:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise InputError(f"{name}: not a wheel, or an incomplete download") from error
    with archive:
        resolver = Resolver(Index(WheelNode.root(archive)), uses_image=False)
        found = resolver.of_sites(Program(), ["/"], Evidence.PROGRAM)
    return assemble([[replace(bundle, location=os.path.basename(name)) for bundle in found]] if found else [])
