"""The kernel that systemd-boot boots next, chosen as `config_select_default_entry` in systemd's boot.c does."""

from __future__ import annotations

import fnmatch
import re

from cudafloor.host.boot.entries import BlsEntry, BootMenu, bls_entries, keys_of, version_key
from cudafloor.host.boot.files import WatchedFiles
from cudafloor.host.boot.mounts import BOOT_PARTITIONS, BootMounts

_LOADER_GUID = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
_SEPARATORS = "-^."
_TRIES = re.compile(r"\+([0-9]+)(?:-[0-9]+)?$")


def loader_variable(sysfs: WatchedFiles, name: str) -> str:
    """Empty if it is not set. https://systemd.io/BOOT_LOADER_INTERFACE/"""
    data = sysfs.data(f"/firmware/efi/efivars/{name}-{_LOADER_GUID}") or b""
    return data[4:].decode("utf-16-le", "replace").partition("\0")[0]  # after four bytes of attributes


def systemd_boot_menus(files: WatchedFiles, sysfs: WatchedFiles, mounts: BootMounts) -> list[BootMenu]:
    """One, or none where the menu is not known."""
    partitions = [point for point in BOOT_PARTITIONS if files.exists(f"{point}/loader")]
    if len(partitions) > 1:  # firmware reads only FAT; the other is left from GRUB
        partitions = [point for point in partitions if mounts.types.get(point) in ("vfat", "autofs")]
    if any(name.lower().endswith(".efi") for point in partitions for name in files.names(f"{point}/EFI/Linux")):
        return []  # unified kernel images, whose place in the menu is written inside them
    entries = [entry for point in partitions for entry in bls_entries(files, point) if _is_shown(entry, point, files)]
    settings = next(filter(None, (files.text(f"{point}/loader/loader.conf") for point in partitions)), "")
    patterns = [
        loader_variable(sysfs, "LoaderEntryOneShot"),
        loader_variable(sysfs, "LoaderEntryDefault"),
        keys_of(settings).get("default", ""),
    ]
    patterns = [loader_variable(sysfs, "LoaderEntryLastBooted") if each == "@saved" else each for each in patterns]
    in_order = _in_order(entries)
    default = _chosen(in_order, [pattern.lower() for pattern in patterns if pattern])
    names = {entry.kernel: _id(entry) for entry in reversed(in_order) if entry.kernel}
    loader = "systemd-boot" if loader_variable(sysfs, "LoaderInfo") else None  # bootctl sets EFI variables
    return [BootMenu(frozenset(entry.kernel for entry in entries), default.kernel if default else None, loader, names)]


def _is_shown(entry: BlsEntry, partition: str, files: WatchedFiles) -> bool:
    image = entry.keys.get("linux") or entry.keys.get("efi") or entry.keys.get("uki")
    return image is not None and files.exists(partition + "/" + image.replace("\\", "/"))


def _id(entry: BlsEntry) -> str:
    return _TRIES.sub("", entry.name).lower() + ".conf"


def _in_order(entries: list[BlsEntry]) -> list[BlsEntry]:
    """Two stable sorts: what descends, then what ascends and outranks it."""

    def descending(entry: BlsEntry) -> list[list[tuple[int, int, str]]]:
        version = entry.keys.get("version", "") if "sort-key" in entry.keys else ""
        return [version_key(version, _SEPARATORS), version_key(_id(entry), _SEPARATORS)]

    def ascending(entry: BlsEntry) -> tuple[bool, bool, str, str]:
        tries = _TRIES.search(entry.name)
        is_exhausted = tries is not None and int(tries[1]) == 0
        if "sort-key" not in entry.keys:
            return is_exhausted, True, "", ""
        return is_exhausted, False, entry.keys["sort-key"], entry.keys.get("machine-id", "")

    return sorted(sorted(entries, key=descending, reverse=True), key=ascending)


def _chosen(entries: list[BlsEntry], patterns: list[str]) -> BlsEntry | None:
    for pattern in patterns:
        if match := next((entry for entry in entries if fnmatch.fnmatchcase(_id(entry), pattern)), None):
            return match
        # The loader adds entries of its own, and only some of its versions take a name without `.conf`.
        if pattern.startswith("auto-") or fnmatch.filter(map(_id, entries), f"{pattern}.conf"):
            return None
    return entries[0] if entries else None
