"""Puts the controller's cudafloor on a node, and works out the exporter's config there."""

from __future__ import annotations

from typing import Any

from ..module_utils import releases
from ..plugin_utils import release_archive
from ..plugin_utils.node_action import NodeAction

from cudafloor.config.file import Config
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.reading import convert
from cudafloor.rollout.errors import RolloutError

_LOOPBACK = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


class ActionModule(NodeAction):
    def act(self, **arguments: Any) -> dict[str, Any]:
        try:
            convert(arguments["config"], Config)
        except InputError as error:
            raise RolloutError(f"cudafloor_exporter_config: {error}") from error
        node = self.on_node("describe")
        platform = node["platform"]
        release = release_archive.release_for(platform).name
        is_missing = release not in platform["releases"]
        if not self._task.check_mode:
            release_archive.provide(self, platform)
        # The count never falls by itself, or a rerun would make a lost GPU look as planned.
        gpus = max(release_archive.hardware_of(self, platform)["gpus"], node["recorded_gpus"])
        config = {"expected_gpus": gpus, **arguments["config"]}
        # With TLS or a password, only the operator knows how the node's commands can reach the exporter.
        if not any(flag.startswith("--web.config.file") for flag in arguments["flags"]):
            config["exporter"] = {"url": _own_url(arguments["listen_address"]), **(config.get("exporter") or {})}
        service = {"command": releases.command(release), "config": config, "device_groups": node["device_groups"]}
        return {"changed": is_missing, **service}


def _own_url(listen_address: str) -> str:
    host, _, port = listen_address.rpartition(":")
    return f"http://{_LOOPBACK.get(host, host)}:{port}"
