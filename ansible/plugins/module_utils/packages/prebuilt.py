"""Canonical's prebuilt modules. Each is for one kernel and one driver release, so the two can only move together."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Sequence

from .driver_set import SystemPackage
from .package_manager import SavedSet

_MODULES = r"linux-modules-nvidia-\d+(?:-server)?(?:-open)?-"
_KERNEL_NUMBERS = r"\d+\.\d+\.\d+-\d+"
_KERNEL = rf"{_KERNEL_NUMBERS}-.+"
_BRINGS_NO_KERNEL = re.compile(r"-(dev|common|host|doc|source)\b")


def kernels_with_module(packages: Iterable[SystemPackage]) -> set[str]:
    return {match[1] for match in (re.fullmatch(f"{_MODULES}({_KERNEL})", each.name) for each in packages) if match}


def _numbers(version: str) -> list[int]:
    """Return what a kernel's release has in common with its packages' versions: 6.8.0-50.51 and 6.8.0.50.48 alike."""
    return [int(number) for number in re.findall(r"\d+", version)[:4]]


def kernel_metapackages(installed: Sequence[SystemPackage], driver: Iterable[SystemPackage]) -> list[SystemPackage]:
    """Return the packages that would bring a later kernel of any flavour, whether or not it has a module.

    They have a kernel's version, and no kernel in their name.
    """
    if not kernels_with_module(driver):
        return []
    return [
        package
        for package in installed
        if re.match(rf"linux-(?!.*{_KERNEL_NUMBERS})", package.name)
        and re.match(r"\d+\.\d+\.\d+[.-]\d+\.", package.version)
        and not re.match(_MODULES, package.name)
        and not _BRINGS_NO_KERNEL.search(package.name)
    ]


def leading_to(kernels: Iterable[str], metapackages: Iterable[SystemPackage]) -> list[SystemPackage]:
    numbers = list(map(_numbers, kernels))
    return [package for package in metapackages if _numbers(package.version) in numbers]


def _images(packages: Iterable[SystemPackage]) -> set[str]:
    matches = (re.fullmatch(rf"linux-image-(?:unsigned-)?({_KERNEL})", package.name) for package in packages)
    return {match[1] for match in matches if match}


def successor(present: str, arriving: Iterable[SystemPackage]) -> str:
    """Return the latest kernel of the present one's flavour, and of its series if there are several."""
    later = [
        kernel
        for kernel in _images(arriving)
        if kernel.split("-", 2)[2:] == present.split("-", 2)[2:] and _numbers(kernel) > _numbers(present)
    ]
    return max(later, key=lambda each: (_numbers(each)[:2] == _numbers(present)[:2], _numbers(each)), default=present)


def without_removed_kernels(goal: SavedSet, installed: Iterable[SystemPackage]) -> SavedSet:
    """Ubuntu removes all but two kernels by itself, and a saved module cannot be installed without its kernel."""
    gone = tuple(kernels_with_module(goal.packages) - _images([*installed, *goal.packages]))
    packages = [package for package in goal.packages if not package.name.endswith(gone)]
    files = [file for file in goal.files if not file.partition("_")[0].endswith(gone)]
    return dataclasses.replace(goal, packages=packages, files=files)


def parts_for(kernel: str, present: str, installed: Iterable[SystemPackage]) -> list[str]:
    """Return the new kernel's counterpart of each part that the present one has, such as its network drivers."""
    parts = (
        re.fullmatch(rf"(linux-(?:modules|modules-extra|headers|tools)-){re.escape(present)}", p.name)
        for p in installed
    )
    return [f"{match[1]}{kernel}" for match in parts if match]
