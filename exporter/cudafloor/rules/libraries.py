"""CUDA libraries that a package needs and the loader will not find."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.card.finding import Finding, Severity
from cudafloor.card.package import MissingLibrary
from cudafloor.card.versions import CudaVersion
from cudafloor.card.workload import Evidence, Setting
from cudafloor.rules.situation import Situation
from cudafloor.rules.tables.packages import Role
from cudafloor.rules.weighing import library_severity

_MOST_NAMED = 4


def libraries_missing(situation: Situation) -> Iterator[Finding]:
    """One finding for the libraries that matter equally and have the same fix."""
    groups: dict[tuple[Severity, bool], list[MissingLibrary]] = {}
    for library in situation.package.missing:
        limit = library_severity(situation, library.needed_by, library.required)
        severity = max(_severity(situation, library), limit, key=lambda each: each.rank)
        groups.setdefault((severity, bool(library.off_path)), []).append(library)
    for (severity, is_off_path), libraries in groups.items():
        message, fix = _off_path(libraries) if is_off_path else _absent(situation, libraries)
        first = libraries[0]
        subject = situation.label if first.required else f"{first.needed_by or 'A library'} of {situation.label}"
        names = _listed([library.name for library in libraries])
        yield Finding("library_missing", severity, f"{subject} needs {names}, {message}", fix)


def _severity(situation: Situation, library: MissingLibrary) -> Severity:
    bundle = situation.bundle
    if bundle.setting is Setting.WHEEL:  # its dependencies have yet to be installed
        return Severity.NOTE
    if bundle.setting is Setting.ENVIRONMENT and not library.instead:  # the host may supply it
        is_framework = situation.tables.package(situation.package.name).role is Role.FRAMEWORK
        return Severity.RISK if is_framework and not library.off_path else Severity.NOTE
    # A start-up script may yet set LD_LIBRARY_PATH, and a program that a search came across often has such a script.
    is_stray_program = bundle.evidence is Evidence.SEARCH and not situation.package.version
    return Severity.RISK if library.off_path or is_stray_program else Severity.FATAL


def _off_path(libraries: list[MissingLibrary]) -> tuple[str, str]:
    directories = _listed([library.off_path or "" for library in libraries])
    return f"and the loader does not look in {directories}.", f"Add {directories} to LD_LIBRARY_PATH."


def _absent(situation: Situation, libraries: list[MissingLibrary]) -> tuple[str, str]:
    others = [library.instead for library in libraries if library.instead]
    place = {Setting.ENVIRONMENT: "environment", Setting.WHEEL: "wheel"}.get(situation.bundle.setting or Setting.ROOT)
    if others:
        message = f"and its {place or 'image'} has only {_listed(others)}."
    else:
        message = f"which its {place or 'image'} does not have."
    cuda, beside = situation.package.cuda, _other_cuda(situation)
    rows = {library.name: row for library in libraries if (row := situation.tables.library(library.name))}
    wheels = dict.fromkeys(filter(None, (row.requirement(name, cuda.major) for name, row in rows.items() if cuda)))
    supply = f"install the CUDA {cuda.major} libraries" if cuda else "install them"
    if wheels and situation.package.version:
        supply += f" (pip install {' '.join(wheels)})"
    if others and beside:
        return message, f"Install a CUDA {beside.major} build of {situation.to_install}, or {supply}."
    return message, f"{'Unless the host supplies that, ' if place else 'In the image, '}{supply}."


def _other_cuda(situation: Situation) -> CudaVersion | None:
    """The CUDA of the rest of the environment, where that is another major than this package's."""
    own = situation.package.cuda
    around = (situation.bundle.known_cuda, *(package.cuda for package in situation.bundle.packages))
    return next((cuda for cuda in around if cuda and own and cuda.major != own.major), None)


def _listed(words: list[str]) -> str:
    *first, last = dict.fromkeys(words)
    if len(first) >= _MOST_NAMED:
        first, last = first[: _MOST_NAMED - 1], f"{len(first) + 2 - _MOST_NAMED} more"
    return f"{', '.join(first)} and {last}" if first else last
