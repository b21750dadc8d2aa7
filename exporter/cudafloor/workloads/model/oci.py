"""A container's config.json: https://github.com/opencontainers/runtime-spec/blob/main/config.md"""

from __future__ import annotations

import json
import os
import re
from typing import Any, NamedTuple

import msgspec

from cudafloor.bundle.loader.program import MAX_ARGUMENTS, Program, kept_variables
from cudafloor.workloads.model.sighting import FIRST_CONTROL_MINOR, NVIDIA_MAJOR

_LEGACY_HOOKS = ("nvidia-container-runtime-hook", "nvidia-container-toolkit", "nvidia-container-cli")
_SYSTEM_PATH = re.compile(r"/(dev|etc|proc|sys|run|var/run|lib(64)?|usr/(s?bin|lib(64)?|share))(/|$)")
_NO_GPUS = ("", "void", "none")
_GPU_DEVICE = re.compile(r"/dev/nvidia([0-9]{1,3})")


class Spec(NamedTuple):
    """The parts of a container's spec that affect its CUDA and its GPUs."""

    launch: Program
    root: str = ""
    binds: tuple[tuple[str, str], ...] = ()
    cgroup: str = ""
    annotations: tuple[tuple[str, str], ...] = ()
    minors: tuple[int, ...] = ()
    """The GPUs among the devices that the runtime is to create."""
    sees_all_devices: bool = False
    """Privileged, or with the host's /dev: a GPU that it sees is no sign that it is meant to use one."""
    asked_for_gpu: bool = False
    has_vfio: bool = False
    """It was given a device to pass on to a virtual machine."""
    has_legacy_hook: bool = False
    """The only way of injecting GPUs that enforces NVIDIA_REQUIRE_*."""
    has_toolkit_hook: bool = False
    nvidia_hooks: tuple[int, ...] = ()
    """The numbers that only NVIDIA's hooks have, in whichever stage."""

    @property
    def volumes(self) -> list[str]:
        """Where something is mounted that may hold software, and is not the system's or the driver's."""
        return [destination for destination, _ in self.binds if not _SYSTEM_PATH.match(destination)]

    def annotation(self, *names: str) -> str | None:
        values = dict(self.annotations)
        return next((values[name] for name in names if values.get(name)), None)


def parse_spec(data: bytes | None) -> Spec | None:
    """None for one that is missing or half written."""
    try:
        spec = _spec(json.loads(data)) if data else None
        # A rootless container's spec is its user's own file, and may hold anything.
        return spec and msgspec.convert(msgspec.to_builtins(spec), Spec)
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
        return None


def launch_of(arguments: list[str] | None, environment: list[str] | None, cwd: str | None) -> Program:
    return Program(tuple((arguments or [])[:MAX_ARGUMENTS]), kept_variables(environment or []), cwd or "/")


def variable_asks_for_gpu(launch: Program) -> bool:
    """Only the legacy hook acts on it; nvidia/cuda images set it whether or not they get a GPU."""
    devices = [device.strip() for device in launch.get("NVIDIA_VISIBLE_DEVICES").split(",")]
    return devices[0] not in _NO_GPUS and "void" not in devices


def _spec(config: dict[str, Any]) -> Spec:
    process, linux = config.get("process") or {}, config.get("linux") or {}
    launch = launch_of(process.get("args"), process.get("env"), process.get("cwd"))
    binds = tuple(
        (mount["destination"], mount["source"])
        for mount in config.get("mounts") or ()
        if mount.get("type") == "bind" or {"bind", "rbind"}.intersection(mount.get("options") or ())
    )
    numbered = [
        (number, [os.path.basename(word) for word in (hook.get("path", ""), *(hook.get("args") or ()))])
        for name, stage in (config.get("hooks") or {}).items()
        for number, hook in enumerate(stage or ())
        if not name.startswith("post")  # those cannot stop a start
    ]
    hooks = [words for _, words in numbered]
    of_others = {number for number, words in numbered if not words[0].startswith("nvidia-")}
    legacy = [words for words in hooks if set(words).intersection(_LEGACY_HOOKS)]
    has_cdi_hook = any(words[0] in ("nvidia-ctk", "nvidia-cdi-hook") for words in hooks)
    hook_injects = any(variable_asks_for_gpu(launch) or any(w.startswith("--device=") for w in h) for h in legacy)
    rules = (linux.get("resources") or {}).get("devices") or ()
    is_privileged = any(rule.get("allow") and rule.get("type") in (None, "", "a") for rule in rules)
    annotations = {key: value for key, value in (config.get("annotations") or {}).items() if len(value) < 1000}
    is_privileged |= annotations.get("io.podman.annotations.privileged") == "TRUE"  # rootless, it has no device rules
    devices = [device for device in linux.get("devices") or () if device.get("type") in ("c", "u")]
    minors = {d["minor"] for d in devices if d["major"] == NVIDIA_MAJOR and d["minor"] < FIRST_CONTROL_MINOR}
    # A rootless runtime cannot make devices, and binds the host's.
    minors |= {int(match[1]) for destination, _ in binds if (match := _GPU_DEVICE.fullmatch(destination))}
    has_device = bool(minors) or any(device.get("path") == "/dev/dxg" for device in devices)
    return Spec(
        launch=launch,
        root=(config.get("root") or {}).get("path", ""),
        binds=binds,
        cgroup=linux.get("cgroupsPath") or "",
        annotations=tuple(annotations.items()),
        minors=tuple(sorted(minors)),
        sees_all_devices=is_privileged or any(destination.rstrip("/") == "/dev" for destination, _ in binds),
        asked_for_gpu=hook_injects or (has_device and (has_cdi_hook or not is_privileged)),
        has_vfio=any(device.get("path", "").startswith("/dev/vfio/") for device in devices),
        has_legacy_hook=hook_injects,
        has_toolkit_hook=hook_injects or any("enable-cuda-compat" in words for words in hooks),
        nvidia_hooks=tuple(sorted({number for number, _ in numbered} - of_others)),
    )
