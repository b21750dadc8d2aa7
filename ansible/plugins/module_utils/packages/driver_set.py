"""Which packages make up a driver, and what to ask the solver for in another version.

No list of names is kept. A name loses its branch and its old spelling, and what is left is looked up among the
packages that the repository offers at the target version. That spans the renames at R580, R590 and R620. Failing that,
an rpm's Obsoletes and Provides are followed.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence

from ..programs import StepError

FAMILY = re.compile(r"nvidia|^cuda-drivers|^libcuda|^libnv|^libxnvctrl|^nvlink|^nvlsm$", re.IGNORECASE)
_DRIVER_VERSION = re.compile(r"[3-9]\d\d\.\d+(\.\d+)?")
_BRANCH_IN_NAME = re.compile(r"-([3-9]\d\d)(?:\.\d+){0,2}(?=-|:|$)")
# These have versions like a driver's, and Debian and Ubuntu release them at a pace of their own.
_OWN_PACE = re.compile(r"nvidia-(persistenced|modprobe|settings|xconfig)|libxnvctrl", re.IGNORECASE)
# These must be of the driver's version, so they belong to it even while they are not.
_FABRIC = re.compile(r"fabric-?manager|nscq|nvsdm|imex|fmdrv|^nvlsm$")
_PREBUILT = re.compile(r"linux-(modules|objects)-nvidia-\d")
_FOR_ONE_KERNEL = re.compile(r"-\d+\.\d+\.\d+-")
_BESIDE_THE_DRIVER = re.compile(r"linux-(modules|objects|signatures)-nvidia-|libnvidia-egl-|egl-(gbm|wayland|x11)")
_PINNING = "nvidia-driver-pinning"
_MODULE = re.compile(r"dkms|kmod-nvidia|linux-modules-nvidia")
# From R620 these services have versions of their own, and a library that carries the driver's.
_DIRECT = {"nvidia-fabricmanager": "libnvidia-fmdrv", "nvidia-imex": "libnvidia-imex"}


@dataclasses.dataclass(frozen=True)
class SystemPackage:
    name: str
    version: str
    origin: str = ""
    automatic: bool = False
    """Installed only because another package needs it."""
    held: bool = False
    replaces: Sequence[str] = ()
    """The names that an offered rpm obsoletes or provides."""

    @property
    def driver(self) -> str | None:
        """The driver version that it belongs to, where its own version says so."""
        upstream = self.version.rpartition(":")[2].partition("-")[0]
        return upstream if FAMILY.search(self.name) and _DRIVER_VERSION.fullmatch(upstream) else None


@dataclasses.dataclass(frozen=True)
class Wish:
    version: str
    kernel: str
    fabric_manager: bool = False
    subnet_manager: bool = False
    renames: Mapping[str, str] = dataclasses.field(default_factory=dict)


def stem(name: str) -> str:
    return _BRANCH_IN_NAME.sub("", name).replace("fabric-manager", "fabricmanager").replace("-direct", "")


def _branch_in(name: str) -> str | None:
    match = _BRANCH_IN_NAME.search(name)
    return match[1] if match else None


def members(installed: Iterable[SystemPackage], version: str) -> list[SystemPackage]:
    """Leftovers of other drivers are not among them."""
    family = sorted((package for package in installed if FAMILY.search(package.name)), key=lambda each: each.name)

    modules = {package.driver for package in family if package.driver and _MODULE.search(package.name)}
    # An upgrade that ended half-way has left the module, and perhaps more, at another version.
    behind = set() if version in modules else modules

    def belongs(package: SystemPackage) -> bool:
        name = package.name
        if _PREBUILT.match(name):
            return _branch_in(name) == version.partition(".")[0]
        if package.driver in behind and not _OWN_PACE.search(name):
            return True
        return package.driver == version or name.startswith(_PINNING) or bool(_FABRIC.search(name))

    return list(filter(belongs, family))


def releases_of(branch: str, packages: Iterable[SystemPackage]) -> list[str]:
    drivers = (package.driver for package in packages if not _OWN_PACE.search(package.name))
    return sorted({driver for driver in drivers if driver and driver.partition(".")[0] == branch})


def builds_module(packages: Iterable[SystemPackage]) -> bool:
    return any("dkms" in package.name and "no-dkms" not in package.name for package in packages)


def choose_origin(current: Sequence[SystemPackage], offered: Sequence[SystemPackage], version: str) -> str:
    """One source for the whole set: some names exist in both NVIDIA's and Canonical's, with different contents."""
    stems: dict[str, set[str]] = {}
    for package in offered:
        if package.driver == version:
            stems.setdefault(package.origin, set()).add(stem(package.name))
    if not stems:
        others = releases_of(version.partition(".")[0], offered)
        hint = f"; of that branch they have {', '.join(others)}" if others else ""
        raise StepError(f"the node's repositories have no driver {version}{hint}")
    have = {(package.name, package.version) for package in current}
    wanted = {stem(package.name) for package in current}

    def fit(origin: str) -> tuple[int, int]:
        supplied = {p.name for p in offered if p.origin == origin and (p.name, p.version) in have}
        return len(stems[origin] & wanted), len(supplied)

    return max(sorted(stems), key=fit)


def counterparts(
    current: Sequence[SystemPackage], offered: Sequence[SystemPackage], wish: Wish
) -> tuple[list[SystemPackage], list[SystemPackage]]:
    """The packages to ask for, and those to remove. The rest is left to the solver.

    `offered` comes from one origin, with the newest of each name first.
    """
    wanted: dict[str, SystemPackage] = {}
    left_alone, lacking = set(), []
    needs = {"nvidia-fabricmanager": wish.fabric_manager, "nvlsm": wish.subnet_manager}
    stems = {stem(package.name) for package in current}
    # The metapackage of the prebuilt modules says which kernel they are for.
    follows_newest = any(_PREBUILT.match(each.name) and not _FOR_ONE_KERNEL.search(each.name) for each in current)
    added = [SystemPackage(name, "") for name, needed in needs.items() if needed and name not in stems]
    for old in (*current, *added):
        name = wish.renames.get(old.name, old.name)
        if not name or name.startswith(_PINNING):  # the holds take a pin's place
            continue
        is_for_one_kernel = _PREBUILT.match(name) and _FOR_ONE_KERNEL.search(name)
        if is_for_one_kernel and (follows_newest or not name.endswith(wish.kernel)):
            left_alone.add(old.name)  # the solver removes it if it needs the old driver
            continue
        found = [old] if name == "nvlsm" and old.version else _look_up(name, offered, wish)
        if not found and _OWN_PACE.search(name):
            left_alone.add(old.name)
        elif not found and not _can_go(old, name, wish):
            lacking.append(name)
        for new in found:
            automatic = old.automatic and wanted.get(new.name, old).automatic
            wanted[new.name] = SystemPackage(new.name, new.version, new.origin, automatic, held=True)
    if lacking:
        raise StepError(
            f"driver {wish.version} has no counterpart of {', '.join(lacking)}. If one goes by another name, or is"
            " not needed, say so in cudafloor_package_renames"
        )
    leaving = [package for package in current if package.name not in wanted and package.name not in left_alone]
    return [wanted[name] for name in sorted(wanted)], leaving


def _look_up(name: str, offered: Sequence[SystemPackage], wish: Wish) -> list[SystemPackage]:
    branch, base = wish.version.partition(".")[0], stem(name)
    # A retired branch's name can lead to a newer branch, and carry its version.
    named = [package for package in offered if _branch_in(package.name) in (None, branch)]
    kin = [package for package in named if stem(package.name) == base]
    if _PREBUILT.match(name) or name == "nvlsm":
        return kin[:1]
    exact = [package for package in kin if package.driver == wish.version]
    if exact:
        return [min(exact, key=lambda package: bool(_branch_in(package.name)) != bool(_branch_in(name)))]
    if base in _DIRECT:
        service = [package for package in kin if package.name.endswith("-direct")]
        library = [p for p in named if re.fullmatch(rf"{_DIRECT[base]}\d*", p.name) and p.driver == wish.version]
        if service and library:
            return [service[0], library[0]]
    return _renamed(name, offered, wish.version)


def _renamed(name: str, offered: Sequence[SystemPackage], version: str) -> list[SystemPackage]:
    """Its successors at that version, through any renames in between; or else, in a downgrade, its predecessors."""
    renames = {(old, package.name) for package in offered for old in package.replaces}
    at_version = {package.name: package for package in reversed(offered) if package.driver == version}
    for steps in (renames, {(new, old) for old, new in renames}):
        seen, names = {name}, {name}
        while names:
            names = {following for earlier, following in steps if earlier in names} - seen
            seen |= names
            if names & at_version.keys():
                return [at_version[each] for each in sorted(names & at_version.keys())]
    return []


def _can_go(old: SystemPackage, name: str, wish: Wish) -> bool:
    if stem(name) == "nvidia-fabricmanager" or name.endswith(wish.kernel):
        return False
    return old.automatic or name.startswith(tuple(_DIRECT.values()))


def is_drivers_own(package: SystemPackage) -> bool:
    """Whether it exists only to serve some driver, so that it may leave with that driver."""
    return bool(_BESIDE_THE_DRIVER.match(package.name) or (package.driver and not _OWN_PACE.search(package.name)))


def check_outcome(
    installed: Sequence[SystemPackage],
    driver: Sequence[SystemPackage],
    arriving: Sequence[SystemPackage],
    removed: Sequence[str],
    version: str,
) -> None:
    """Refuses a transaction that does more, or less, than move the driver to that version."""
    may_go = {p.name for p in installed if p in driver or p.driver or _BESIDE_THE_DRIVER.match(p.name)}
    casualties = sorted(set(removed) - may_go)
    if casualties:
        raise StepError(f"installing {version} would remove {', '.join(casualties)}")
    kernels = [p.name for p in arriving if re.match(r"linux-image-|kernel(-core)?$", p.name)]
    if kernels and not any(_PREBUILT.match(package.name) for package in driver):
        raise StepError(f"installing {version} would bring the kernel {kernels[0]}, which the driver does not need")
    strays = [
        f"{p.name} {p.version}" for p in arriving if p.driver not in (None, version) and not _OWN_PACE.search(p.name)
    ]
    if strays:
        raise StepError(f"installing {version} would bring {', '.join(strays)}")
    if not any(_MODULE.search(package.name) for package in arriving):
        raise StepError(f"the packages of {version} would include no kernel module")
