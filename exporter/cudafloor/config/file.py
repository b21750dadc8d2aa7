"""The optional config file. docs/configuration.md describes each key."""

from __future__ import annotations

import os
from typing import Annotated

import msgspec

from cudafloor.inputs.duration import Duration
from cudafloor.inputs.errors import InputError
from cudafloor.knowledge.tables import Tables, builtin_tables

DEFAULT_PATH = "/etc/cudafloor/config.yml"
_AbsolutePath = Annotated[str, msgspec.Meta(pattern="^/")]
_Text = Annotated[str, msgspec.Meta(min_length=1)]


class ConfigSection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A key with no value is the same as no key."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if isinstance(value, Duration) and value.seconds < 0.1 and name != "remember":
                raise InputError(f"`{name}` must be at least 100ms")


class WorkloadsSection(ConfigSection, frozen=True):
    remember: Duration | None = None
    rescan: Duration | None = None
    read_timeout: Duration | None = None
    read_logs: bool | None = None
    ignore: tuple[str, ...] | None = None
    containerd_state: tuple[_AbsolutePath, ...] | None = None
    docker_data: tuple[_AbsolutePath, ...] | None = None


class NvmlSection(ConfigSection, frozen=True):
    interval: Duration | None = None
    timeout: Duration | None = None


class ServerSection(ConfigSection, frozen=True):
    url: str | None = None
    headers: dict[str, str] | None = None
    bearer_token_file: str | None = None
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


class PrometheusSection(ServerSection, frozen=True):
    node_label: str | None = None
    replica_label: str | None = None
    selector: str | None = None
    timeout: Duration | None = None
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] | None = None


class WaiverRow(ConfigSection, frozen=True):
    image: _Text
    reason: _Text
    why: str | None = None


class Config(ConfigSection, frozen=True):
    expected_gpus: Annotated[int, msgspec.Meta(ge=0, le=1024)] | None = None
    workloads: WorkloadsSection | None = None
    nvml: NvmlSection | None = None
    exporter: ServerSection | None = None
    prometheus: PrometheusSection | None = None
    waivers: tuple[WaiverRow, ...] | None = None
    tables: Tables | None = None

    def all_tables(self) -> Tables:
        return builtin_tables().extended(self.tables) if self.tables else builtin_tables()


class DefaultConfig(Config, frozen=True):
    """The config at `DEFAULT_PATH`, which describes this machine and which nobody has named."""


def load_config(path: str | None) -> Config:
    """Read that file, or else the default one if there is one. Raises InputError."""
    if path is None and not os.path.lexists(DEFAULT_PATH):
        return Config()
    if path is not None and not path.strip():  # an unset shell variable must not be taken to mean no config
        raise InputError("--config.file: the file's name is empty; /dev/null means no config")
    from cudafloor.inputs.yaml_file import load_yaml  # imported here, since `check` must start quickly

    return load_yaml(DEFAULT_PATH, DefaultConfig) if path is None else load_yaml(path, Config)
