"""The node's half of each step."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import boot_loader, cdi, device_groups, driver_state, evidence, kernel, mig, names, record, releases
from .drains import slurm
from .drains.on_node import drain_of
from .drains.processes import batch_systems, drains_needed
from .packages import driver_set, transaction
from .packages.apt import Apt
from .packages.dnf import Dnf
from .packages.package_manager import POOL, PackageManager, SavedSet
from .programs import StepError, attempt, last_words

_AWAITS_REBOOT = Path("/run/cudafloor-awaits-reboot")
_CONFIG = Path("/etc/cudafloor/config.yml")


@contextlib.contextmanager
def _manager() -> Iterator[PackageManager]:
    system = dict(re.findall(r'(?m)^(\w+)="?([^"\n]*)', Path("/etc/os-release").read_text()))
    family = f"{system.get('ID')} {system.get('ID_LIKE')}".split()
    is_rhel = system.get("PLATFORM_ID") in ("platform:el8", "platform:el9", "platform:el10")  # as on every rebuild
    if "debian" not in family and not is_rhel:
        raise StepError(f"it runs {system.get('PRETTY_NAME')}; only Debian, Ubuntu and RHEL 8 to 10 are supported")
    with tempfile.TemporaryDirectory(prefix="cudafloor-", dir="/var/tmp") as scratch:
        yield Apt(Path(scratch)) if "debian" in family else Dnf(Path(scratch))


def describe() -> dict[str, Any]:
    recorded = re.search(r"(?m)^expected_gpus: (\d+)", _CONFIG.read_text() if _CONFIG.exists() else "")
    return {
        "platform": releases.describe_platform(),
        "device_groups": device_groups.needed(),
        "recorded_gpus": int(recorded[1]) if recorded else 0,
    }


def unpack(archive: str, release: str, python: str) -> dict[str, Any]:
    releases.unpack(archive, release, python)
    releases.remove_others(release)
    return {}


def hardware(release: str, python: str, archive: str | None, booted: str | None = None) -> dict[str, Any]:
    """With `archive`, from a copy of the release that is removed again. The menu must have the kernel `booted`."""
    with releases.library_of(release, archive) as library:
        found = releases.ask(python, library, "cudafloor.host.hardware", *([booted] if booted else []))
    if found["boot_loader"]:
        found["boot_loader"]["can_boot_once"] = boot_loader.can_boot_once(found["boot_loader"]["name"])
        found["boot_loader"]["pin"] = boot_loader.pin()
    return found


def status() -> dict[str, Any]:
    return {"loaded": driver_state.loaded_version(), "stored": record.read(), "now": time.time()}


def request_stop(by: dict[str, Any]) -> dict[str, Any]:
    record.request_stop(by)
    return status()


def survey(drains: list[str]) -> dict[str, Any]:
    """`platform` is None on a machine that has nothing of NVIDIA's."""
    facts = {**status(), "names": names.of_this_node(), "boot_id": kernel.boot_id(), "kernel": os.uname().release}
    facts.update(library=driver_state.library(), drains=drains_needed() if "auto" in drains else drains)
    is_ours = facts["loaded"] or facts["library"] or facts["stored"]["work"] or driver_state.has_nvidia_device()
    if not is_ours:
        return {**facts, "platform": None}
    would_lose_mig = bool(driver_state.mig_instances()) and not mig.is_recreated()
    facts.update(batch_systems=batch_systems(), would_lose_mig=would_lose_mig)
    return {**facts, "platform": releases.describe_platform()}


def survey_packages(branch: str | None, renames: dict[str, str], hardware: dict[str, Any]) -> dict[str, Any]:
    """With `branch`, also those of its releases that the node could install."""
    with _manager() as manager:
        foreign = driver_state.foreign_driver(manager)
        if foreign:
            raise StepError(foreign)
        installed = manager.installed()
        driver = transaction.present_driver(manager, installed, driver_state.library())
        if not driver:
            return {"installed": [], "is_held": True, "installable": []}
        kernels = {}
        for version in driver_set.releases_of(branch, manager.offered()) if branch else ():
            with contextlib.suppress(StepError):
                kernels[version] = transaction.solve(
                    manager, installed, driver, _wish(version, renames, hardware)
                ).kernel
    return {
        "installed": sorted({package.driver for package in driver.packages if package.driver}),
        "is_held": all(package.held for package in driver.to_hold),
        "installable": list(kernels),
        "has_newer_kernel": kernels.get(driver.version, hardware.get("next_kernel")) != hardware.get("next_kernel"),
    }


def _wish(version: str, renames: dict[str, str], hardware: dict[str, Any]) -> driver_set.Wish:
    needs = hardware["needs_fabric_manager"], hardware["needs_subnet_manager"]
    return driver_set.Wish(version, hardware["next_kernel"], *needs, renames)


def _present_driver(manager: PackageManager, installed: list[driver_set.SystemPackage]) -> transaction.Driver:
    driver = transaction.present_driver(manager, installed, driver_state.library())
    if not driver:
        raise StepError("it has no driver packages to upgrade")
    return driver


def claim(seen: dict[str, Any], claimed: dict[str, Any]) -> dict[str, Any]:
    record.claim(seen, claimed)
    return {}


def hold() -> dict[str, Any]:
    with _manager() as manager:
        manager.hold(_present_driver(manager, manager.installed()).to_hold)
    return {}


def release_holds(is_trial: bool) -> dict[str, Any]:
    with _manager() as manager:
        driver = transaction.present_driver(manager, manager.installed(), driver_state.library())
        held = [package for package in driver.to_hold if package.held] if driver else []
        if held and not is_trial:
            manager.unhold(held)
    return {"released": [package.name for package in held]}


def prepare(
    version: str,
    renames: dict[str, str],
    hardware: dict[str, Any],
    free_mb: dict[str, int],
    keep: bool,
    way_back: bool,
    recorded: list[str],
) -> dict[str, Any]:
    """Return both sides of the transaction. Without `keep`, their files are fetched only to check them.

    `recorded` are the packages whose way back an earlier attempt has saved, and `before` leaves those out.
    """
    _check_space(free_mb)
    with _manager() as manager, tempfile.TemporaryDirectory(prefix="cudafloor-", dir="/var/tmp") as discarded:
        installed = manager.installed()
        driver = _present_driver(manager, installed)
        before, after, following = transaction.solve(manager, installed, driver, _wish(version, renames, hardware))
        if driver_set.builds_module(after.packages):
            kernel.check_can_build(following)
        running, can_build = os.uname().release, driver_set.builds_module(before.packages)
        restores = following != running and kernel.can_return_to(hardware, running, driver.version, can_build)
        if way_back and not recorded:
            kernel.check_layout(hardware, running if restores else hardware["next_kernel"], driver.version, can_build)
        directory = POOL if keep else Path(discarded)
        before, after = transaction.saved(manager, before, after, directory, way_back, recorded)
    sides = {"before": dataclasses.asdict(before), "after": dataclasses.asdict(after)}
    return {**sides, "kernel": following, "can_restore_kernel": restores}


def _check_space(free_mb: dict[str, int]) -> None:
    for path, needed in free_mb.items():
        free = shutil.disk_usage(path).free >> 20 if os.path.exists(path) else needed
        if free < needed:
            raise StepError(f"{path} has {free} MB free, and cudafloor_min_free_mb asks for {needed}")


def check_saved(saved: dict[str, Any], next_kernel: str, is_settled: bool) -> dict[str, Any]:
    """`is_settled` says that no install is half done, so that this one can be rehearsed."""
    goal = SavedSet.from_json(saved)
    lost = [file for file in goal.files if not (POOL / file).exists()]
    if lost:
        raise StepError(f"the saved package {POOL / lost[0]} is gone")
    if driver_set.builds_module(goal.packages):
        kernel.check_can_build(next_kernel)
    if is_settled:
        with _manager() as manager:
            transaction.rehearse(manager, goal)
    return {}


def read_traits(needs_fabric_manager: bool) -> dict[str, Any]:
    return {"traits": driver_state.traits(needs_fabric_manager)}


def drain(settings: dict[str, Any], method: str, arguments: list[Any]) -> dict[str, Any]:
    """Calls one method of the protocol `Drain`."""
    return {"result": getattr(drain_of(**settings), method)(*arguments)}


def install(
    saved: dict[str, Any] | None,
    traits: dict[str, Any],
    version: str,
    chosen: str | None,
    fallback: str | None,
    release: str,
    python: str,
) -> dict[str, Any]:
    """Install the saved packages, if any, and make sure that the next boot has that driver.

    It boots the `chosen` kernel, if there is one: only once where there is a `fallback`, and otherwise by default.
    """
    _AWAITS_REBOOT.touch()
    goal = SavedSet.from_json(saved) if saved else None
    if goal:
        with _manager() as manager:
            transaction.carry_out(manager, goal)
        driver_state.enable_services(sorted({*traits["services"], *goal.services}))
    read = functools.partial(hardware, release, python, None, chosen)
    found = read()
    following = chosen or found["next_kernel"]
    if goal and driver_set.builds_module(goal.packages) and not kernel.has_module(found, following, version):
        kernel.build_module(following, version)
        found = read()
    kernel.check_module(found, following, version)
    if chosen and fallback and found["boot_loader"]:
        boot_loader.BootChoice(read, found).try_kernel(chosen, fallback)
    elif chosen and (found["boot_loader"] or chosen != found["next_kernel"]):
        boot_loader.BootChoice(read, found).make_default(chosen)
    return {}


def keep_kernel(release: str, python: str) -> dict[str, Any]:
    """Make the running kernel the default, where that can be chosen."""
    read = functools.partial(hardware, release, python, None)
    found = read()
    if found["boot_loader"]:
        boot_loader.BootChoice(read, found).make_default(os.uname().release)
    return {}


def after_boot(version: str, traits: dict[str, Any]) -> dict[str, Any]:
    if _AWAITS_REBOOT.exists():
        return {"id": None, "kernel": os.uname().release}
    driver_state.load_modules(traits)
    if not traits["mig"]:
        cdi.refresh(version)
    return {"id": kernel.boot_id(), "kernel": os.uname().release}


def await_mig(version: str, traits: dict[str, Any], seconds: float) -> dict[str, Any]:
    """CDI is refreshed only once the site has created its instances. With none, NVIDIA's generator fails."""
    driver_state.check_traits(traits, seconds)
    cdi.refresh(version, has_new_devices=True)
    return {}


def smoke(release: str, traits: dict[str, Any] | None, seconds: float) -> dict[str, Any]:
    if traits:
        driver_state.check_traits(traits, seconds)
    result = attempt(releases.command(release), "smoke", "--json")
    try:
        return {"smoke": json.loads(result.stdout)}
    except ValueError:
        return {"smoke": {"status": "unknown", "checks": [{"name": "smoke", "message": last_words(result)}]}}


def keep_evidence(release: str) -> dict[str, Any]:
    return evidence.keep(releases.command(release))


def update_features(slurm_node: str, release: str) -> dict[str, Any]:
    return {"changed": slurm.update_features(slurm_node, releases.command(release))}


def note() -> dict[str, Any]:
    """Does nothing more than the module does before each step: it updates the record."""
    return {}


def prune(keep: list[str]) -> dict[str, Any]:
    """The packages of the last change stay, both old and new: a repository may drop either."""
    for file in POOL.iterdir():
        if file.name not in keep:
            file.unlink()
    return {}
