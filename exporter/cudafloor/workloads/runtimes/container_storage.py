"""The layers and records of containers/storage, where Podman and CRI-O keep their containers."""

from __future__ import annotations

import contextlib
import posixpath
from typing import NamedTuple

import msgspec

from cudafloor.workloads.model.reading import Layers
from cudafloor.workloads.runtimes.owned_files import OwnedFiles

RECORDS = ("containers.json", "volatile-containers.json")


class _Record(msgspec.Struct):
    id: str
    names: list[str] = []
    metadata: str = "{}"


class _Metadata(msgspec.Struct):
    image: str = msgspec.field(default="", name="image-name")


def layers_of(root: str, files: OwnedFiles, host: str) -> Layers | None:
    """`root` is where the container's root is mounted, or a plain directory as vfs and `--rootfs` use."""
    layer, name = posixpath.split(root)
    if name != "merged":
        return Layers(host, (), (root,), owner=files.owner) if root.startswith("/") else None
    lower = (files.read(f"{layer}/lower") or b"").decode(errors="replace").strip()
    below = tuple(posixpath.join(posixpath.dirname(layer), link) for link in lower.split(":"))
    return Layers(host, (f"{layer}/diff",), below, owner=files.owner) if lower else None


class StoredContainer(NamedTuple):
    """What containers/storage records of a container."""

    name: str | None = None
    image: str | None = None


def records_directory(bundle: str) -> str:
    """`bundle` is `<driver>-containers/<id>/userdata`."""
    return posixpath.dirname(posixpath.dirname(bundle))


def containers_in(directory: str, files: OwnedFiles) -> dict[str, StoredContainer]:
    """Return each container by its id."""
    found = {}
    for name in RECORDS:
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            for record in msgspec.json.decode(files.read(f"{directory}/{name}") or b"[]", type=list[_Record]):
                image = msgspec.json.decode(record.metadata, type=_Metadata).image
                found[record.id] = StoredContainer(next(iter(record.names), None), image or None)
    return found
