"""NVIDIA's CDI specs on this host: https://github.com/cncf-tags/container-device-interface/blob/main/SPEC.md"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec
import yaml

from cudafloor.bundle.files.disk import DiskNode
from cudafloor.bundle.files.index import Index
from cudafloor.facts.cdi import CdiSpec
from cudafloor.facts.versions import DriverVersion
from cudafloor.inputs.text import printable
from cudafloor.system.paths import Paths, identity_of, names_in, read_bytes

# A device of the first directory takes the place of one with the same name in the second.
_DIRECTORIES = ("/run/cdi", "/etc/cdi")
_RECHECK_SECONDS = 60
_MAX_SPEC_BYTES = 8 << 20
# The toolkit's, the GPU Operator's and the device plugin's. A claim of the DRA driver lives only as long as its pod.
_KIND = "nvidia.com/gpu"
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
        taken: set[tuple[str, str]] = set()
        for path, (_, document, error) in self._files.items():
            if error:
                yield CdiSpec(printable(path), error=error)
            elif document and (devices := [d for d in document.devices if (document.kind, str(d.name)) not in taken]):
                edits = [each for each in (document.container_edits, *(d.container_edits for d in devices)) if each]
                yield self._facts(path, edits, minors)
                if path.startswith(_DIRECTORIES[0]):
                    taken |= {(document.kind, str(device.name)) for device in devices}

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
