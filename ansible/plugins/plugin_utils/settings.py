"""One node's `cudafloor_*` variables, typed. Their defaults and meanings are in the role."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils.programs import StepError
from .package import DriverVersion, Duration, InputError, ServerSection, convert

PREFIX = "cudafloor_"
Mode = Literal["upgrade", "rollback", "abandon"]
_DrainName = Literal["auto", "kubernetes", "slurm", "docker", "podman"]
_Seconds = Annotated[int, msgspec.Meta(ge=0, le=2**31)]
_Positive = Annotated[int, msgspec.Meta(ge=1, le=2**31)]
_FLEET_WIDE = ("batch_size", "max_unavailable", "window_end", "report_file")


class Settings(msgspec.Struct, frozen=True, rename=lambda name: PREFIX + name):
    driver_version: str
    prometheus: dict[str, Any]
    alertmanager: ServerSection
    instance: str
    look_back: str
    waivers: list[dict[str, str]]
    tables: dict[str, Any]
    batch_size: str
    max_unavailable: str
    window_end: str
    canary: bool
    allow_idle_canary: bool
    require_gpu_use: bool
    canary_soak: _Seconds
    soak: _Seconds
    repair: bool
    take_over: bool
    drains: list[_DrainName]
    drain_timeout: _Seconds
    kill_jobs: bool
    stop_timeout: _Seconds
    keep_containers: list[str]
    kubectl: Annotated[list[str], msgspec.Meta(min_length=1)]
    kubernetes_node: str
    kubernetes_drain_args: list[str]
    slurm_node: str
    drain_tasks: str
    after_boot_tasks: str
    validate_tasks: str
    return_tasks: str
    task_timeout: _Positive
    reboot_timeout: _Positive
    gate_timeout: _Positive
    gate_scrapes: Annotated[int, msgspec.Meta(ge=1, le=100)]
    settle: _Seconds
    page_after: Annotated[int, msgspec.Meta(ge=10, le=86400)]
    runbook_url: str
    grafana_url: str
    alert_labels: dict[str, str]
    alert_node_labels: list[str]
    package_renames: dict[str, str]
    min_free_mb: dict[str, int]
    progress_interval: _Positive
    report_file: str
    own_variables: list[str]

    @property
    def branch(self) -> str | None:
        """Set if `driver_version` names only a branch."""
        version = DriverVersion.maybe(self.driver_version)
        return str(version.branch) if version and version.is_bare else None

    @property
    def node_label(self) -> str:
        return str(self.prometheus.get("node_label") or "instance")

    @property
    def fleet_wide(self) -> dict[str, str]:
        return {PREFIX + name: getattr(self, name) for name in _FLEET_WIDE}


VARIABLES = Settings.__struct_encode_fields__


def read_settings(values: Mapping[str, Any], mode: Mode) -> Settings:
    """`-e name=value` gives only text, so text is accepted for every type."""
    given = dict(values)
    if isinstance(given[f"{PREFIX}driver_version"], float):
        raise StepError("cudafloor_driver_version must be in quotes, or YAML reads 550.120 as 550.12")
    for field in msgspec.structs.fields(Settings):
        value = given[field.encode_name]
        if field.type is bool:
            try:
                given[field.encode_name] = boolean(value)
            except TypeError:
                raise StepError(f"{field.encode_name} must be true or false, not {value!r}") from None
        elif field.type is str:
            given[field.encode_name] = "" if value is None else str(value)
        elif isinstance(value, str) and "list[" in str(field.type):
            given[field.encode_name] = [part.strip() for part in value.split(",") if part.strip()]
    try:
        settings = convert(given, Settings)
    except InputError as error:
        raise StepError(str(error)) from error
    _check(settings, mode)
    return settings


def _check(settings: Settings, mode: Mode) -> None:
    version = DriverVersion.maybe(settings.driver_version)
    if mode == "upgrade" and not (version and (version.is_bare or str(version) == settings.driver_version)):
        wanted = "a full version such as 580.95.05, or a branch such as 580"
        raise StepError(f"cudafloor_driver_version must be {wanted}, not {settings.driver_version!r}")
    for label in (*settings.alert_labels, *settings.alert_node_labels):
        if not re.fullmatch(r"[a-zA-Z_]\w*", label, re.ASCII):
            raise StepError(f"cudafloor_alert_labels and cudafloor_alert_node_labels: {label!r} is not a label name")
    for name, url in {"prometheus": settings.prometheus.get("url"), "alertmanager": settings.alertmanager.url}.items():
        if not re.match(r"https?://\S+$", str(url)):
            raise StepError(f"cudafloor_{name} needs a `url` that starts with http:// or https://")
    for name in ("drain_tasks", "after_boot_tasks", "validate_tasks", "return_tasks"):
        path = getattr(settings, name)
        if path and not (os.path.isabs(path) and os.path.isfile(path)):
            raise StepError(f"{PREFIX}{name} must be the absolute path of a file, which {path} is not")
    if settings.drain_tasks and not settings.return_tasks:
        raise StepError("cudafloor_drain_tasks needs cudafloor_return_tasks to undo it")
    try:
        Duration(settings.look_back)
    except InputError as error:
        raise StepError(f"cudafloor_look_back: {error}") from error
    share_of(1, settings.batch_size, "batch_size")
    share_of(1, settings.max_unavailable, "max_unavailable")
    end_of_window(settings.window_end)


def share_of(nodes: int, text: str, name: str) -> int:
    """A number of nodes, or a percentage of them that is rounded down, but never to none."""
    match = re.fullmatch(r"([1-9]\d*)(%?)", text.strip())
    if not match:
        raise StepError(f"{PREFIX}{name} must be a number of nodes or a percentage, not {text!r}")
    return max(nodes * int(match[1]) // 100, 1) if match[2] else int(match[1])


def end_of_window(text: str) -> float | None:
    try:
        return datetime.datetime.fromisoformat(text).timestamp() if text else None
    except ValueError as error:
        raise StepError(f"cudafloor_window_end must be a time such as 2027-01-31T06:00+01:00, not {text!r}") from error
