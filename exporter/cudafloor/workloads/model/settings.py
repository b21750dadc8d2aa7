"""All that configures discovery."""

from __future__ import annotations

from typing import NamedTuple


class DiscoverySettings(NamedTuple):
    """The `workloads` section of the config file, as far as discovery needs it."""

    remember: float = 900.0
    rescan: float = 60.0
    containerd_state: tuple[str, ...] = ()
    docker_data: tuple[str, ...] = ()
    read_logs: bool = True
