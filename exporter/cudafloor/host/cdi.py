"""NVIDIA's CDI specs on this host: https://github.com/cncf-tags/container-device-interface/blob/main/SPEC.md"""

from __future__ import annotations

import json
import posixpath
import re
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec
import yaml
from msgspec.structs import replace

from cudafloor.bundle.files.disk import DiskNode
from cudafloor.bundle.files.index import Index
from cudafloor.facts.cdi import CdiSpec
from cudafloor.facts.versions import DriverVersion
from cudafloor.host.podman import InstalledPodman, installed_podman
from cudafloor.host.toolkit import container_toolkit
from cudafloor.inputs.text import printable
from cudafloor.knowledge.tables.packages import is_at_least
from cudafloor.system.paths import Paths, identity_of, names_in, read_bytes

# A device of the first directory takes the place of one with the same name in the second.
_DIRECTORIES = ("/run/cdi", "/etc/cdi")
_RECHECK_SECONDS = 60
_MAX_SPEC_BYTES = 8 << 20
# The toolkit's, the GPU Operator's and the device plugin's. A claim of the DRA driver lives only as long as its pod.
_KIND = "nvidia.com/gpu"
# From this release the toolkit writes `additionalGids`, which came with that version of the spec.
_GIDS_TOOLKIT, _GIDS_SPEC = "1.19", "0.7.0"
_DRIVER_LIBRARY = re.compile(r".*/lib(?:cuda|nvidia-ml)\.so\.([\d.]+)")
_GPU_DEVICE = re.compile(r"/dev/nvidia(\d+)")


class _Entry(msgspec.Struct, rename="camel"):
    """A mount, a hook or a device node."""

    path: str = ""
    host_path: str = ""
    major: int | None = None


class _Edits(msgspec.Struct, rename="camel"):
    mounts: list[_Entry] | None = None
    hooks: list[_Entry] | None = None
    device_nodes: list[_Entry] | None = None


class _Device(msgspec.Struct, rename="camel"):
    name: str | int
    container_edits: _Edits | None = None


class _Document(msgspec.Struct, rename="camel"):
    kind: str
    devices: list[_Device]
    container_edits: _Edits | None = None
    cdi_version: str | float = ""

    @property
    def device_names(self) -> set[str]:
        return {str(device.name) for device in self.devices}


class _SpecFile(NamedTuple):
    identity: tuple[int, ...]
    document: _Document | None = None
    error: str | None = None


class CdiReader:
    """Parses a spec when it changes, and checks once a minute that the files it names exist."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._files: dict[str, _SpecFile] = {}
        self._specs: tuple[CdiSpec, ...] = ()
        self._checked_for: object = None

    def read(self, driver_state: object, minors: Collection[int | None]) -> tuple[CdiSpec, ...]:
        """`minors` are those of the driver's GPUs. A change in `driver_state` has the specs checked at once."""
        identities = {
            path: identity_of(self._paths.on_host(path))
            for directory in _DIRECTORIES
            for name in sorted(names_in(self._paths.on_host(directory)))
            if (path := f"{directory}/{name}").endswith((".yaml", ".json"))
        }
        state = (identities, driver_state, minors, time.monotonic() // _RECHECK_SECONDS)
        if state != self._checked_for:
            self._files = {path: self._file(path, identity) for path, identity in identities.items()}
            self._specs, self._checked_for = tuple(self._check(minors)), state
        return self._specs

    def _file(self, path: str, identity: tuple[int, ...]) -> _SpecFile:
        if (known := self._files.get(path)) and known.identity == identity:
            return known
        data = read_bytes(self._paths.on_host(path), _MAX_SPEC_BYTES) or b""
        if _KIND.encode() not in data:
            return _SpecFile(identity)
        try:
            loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
            parsed = json.loads(data) if path.endswith(".json") else yaml.load(data, loader)
            document = msgspec.convert(parsed, _Document)
        except (ValueError, yaml.YAMLError, RecursionError) as error:
            return _SpecFile(identity, error=printable(" ".join(str(error).split()), 200))
        return _SpecFile(identity, document if document.kind.endswith(_KIND) else None)

    def _check(self, minors: Collection[int | None]) -> Iterator[CdiSpec]:
        # Podman's users ask for the toolkit's kind. The others are for Kubernetes.
        own = {path: doc for path, (_, doc, _) in self._files.items() if doc and doc.kind == _KIND}
        podman = installed_podman(self._paths) if own else None
        readable = {path: doc for path, doc in own.items() if not podman or _can_read(podman, path, doc)}
        writes_gids = is_at_least(container_toolkit(self._paths), _GIDS_TOOLKIT)
        has_old_podman = bool(podman and writes_gids and not podman.reads_version(_GIDS_SPEC))
        taken: set[tuple[str, str]] = set()
        for path, (_, document, error) in self._files.items():
            if error:
                yield CdiSpec(printable(path), error=error)
            elif document and (devices := [d for d in document.devices if (document.kind, str(d.name)) not in taken]):
                edits = [each for each in (document.container_edits, *(d.container_edits for d in devices)) if each]
                spec = self._facts(path, edits, minors)
                if podman and path in own:
                    spec = replace(_for_podman(spec, path, podman, own, readable), has_old_podman=has_old_podman)
                yield spec
                if path.startswith(_DIRECTORIES[0]) and (path in readable or path not in own):
                    taken |= {(document.kind, str(device.name)) for device in devices}
            elif podman and path in readable and (other := _clash(path, readable)):
                yield CdiSpec(printable(path), clashes_with=printable(other))

    def _facts(self, path: str, edits: list[_Edits], minors: Collection[int | None]) -> CdiSpec:
        mounted = [entry.host_path for each in edits for entry in each.mounts or ()]
        hooks = [entry.path for each in edits for entry in each.hooks or ()]
        nodes = {entry.path: entry.major for each in edits for entry in each.device_nodes or ()}
        versions = (DriverVersion.maybe(match[1]) for file in mounted if (match := _DRIVER_LIBRARY.fullmatch(file)))
        gpus = {int(match[1]): node for node in nodes if (match := _GPU_DEVICE.fullmatch(node))}
        knows_all_gpus = bool(minors) and None not in minors
        host = Index(DiskNode.root(self._paths.rootfs))
        # The runtime looks a device's numbers up on the host, where the spec has none.
        unnumbered = [e.host_path or e.path for each in edits for e in each.device_nodes or () if not e.major]
        named = (*mounted, *hooks, *(unnumbered if host.find("/dev/null") else ()))
        files = dict.fromkeys(file for file in named if file.startswith("/"))
        missing = next((file for file in files if not host.find(file)), None)
        return CdiSpec(
            path=printable(path),
            driver=next(filter(None, versions), None),
            uvm_major=nodes.get("/dev/nvidia-uvm") or None,
            missing_file=printable(missing) if missing and not host.denied else None,
            missing_gpu=next((node for minor, node in gpus.items() if knows_all_gpus and minor not in minors), None),
        )


def _can_read(podman: InstalledPodman, path: str, document: _Document) -> bool:
    is_seen = not (podman.reads_only_etc and path.startswith(_DIRECTORIES[0]))
    return is_seen and podman.reads_version(str(document.cdi_version))


def _for_podman(
    spec: CdiSpec, path: str, podman: InstalledPodman, documents: dict[str, _Document], readable: dict[str, _Document]
) -> CdiSpec:
    """Return the spec with what keeps Podman from using it."""
    document = documents[path]
    alike = {other for other, each in documents.items() if other != path and each.device_names & document.device_names}
    if path in readable:
        clash = _clash(path, readable)
        return replace(spec, clashes_with=clash and printable(clash), is_podmans_fallback=bool(alike - set(readable)))
    if alike & set(readable):
        return spec
    if podman.reads_version(str(document.cdi_version)):
        return replace(spec, unseen_by_podman=podman.version)
    return replace(spec, too_new_for_podman=printable(str(document.cdi_version), 20))


def _clash(path: str, documents: dict[str, _Document]) -> str | None:
    """Return an earlier file of its directory that defines one of its devices. Such a device is dropped."""
    earlier = (other for other in documents if other < path and posixpath.dirname(other) == posixpath.dirname(path))
    return next((other for other in earlier if documents[other].device_names & documents[path].device_names), None)
