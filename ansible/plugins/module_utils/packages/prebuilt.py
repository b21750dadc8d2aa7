"""Canonical's prebuilt modules. Each is for one kernel and one driver release, so the two can only move together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from .driver_set import SystemPackage

_MODULES = r"linux-modules-nvidia-\d+(?:-server)?(?:-open)?-"
_KERNEL = r"\d+\.\d+\.\d+-\d+-.+"


def kernels_with_module(packages: Iterable[SystemPackage]) -> set[str]:
    return {match[1] for match in (re.fullmatch(f"{_MODULES}({_KERNEL})", each.name) for each in packages) if match}


def kernel_metapackages(installed: Sequence[SystemPackage], driver: Iterable[SystemPackage]) -> list[SystemPackage]:
    """Return the packages that would bring a later kernel, whether or not the held driver has a module for it."""
    kernels = kernels_with_module(driver)
    flavours = "|".join(sorted({re.escape(kernel.split("-", 2)[2]) for kernel in kernels}))
    # `virtual` and each `-hwe-22.04` are other names for a flavour.
    pattern = (
        rf"linux-(image-|image-extra-|modules-extra-|headers-)?({flavours}|virtual)(-[a-z]+)?(-\d\d\.\d\d)?(-edge)?"
    )
    return [package for package in installed if kernels and re.fullmatch(pattern, package.name)]


def arriving_kernel(arriving: Iterable[SystemPackage]) -> str | None:
    images = (re.fullmatch(rf"linux-image-(?:unsigned-)?({_KERNEL})", package.name) for package in arriving)
    return next((match[1] for match in images if match), None)


def parts_for(kernel: str, present: str, installed: Iterable[SystemPackage]) -> list[str]:
    """Return the new kernel's counterpart of each part that the present one has, such as its network drivers."""
    parts = (
        re.fullmatch(rf"(linux-(?:modules|modules-extra|headers|tools)-){re.escape(present)}", p.name)
        for p in installed
    )
    return [f"{match[1]}{kernel}" for match in parts if match]
