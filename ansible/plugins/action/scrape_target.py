"""Keeps one node's entry in a file for Prometheus's `file_sd_configs`, on the controller."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils import state_files
from ..plugin_utils.node_action import NodeAction, run_directory

from cudafloor.rollout.errors import RolloutError

_HOST = "__meta_cudafloor_host"  # Prometheus drops such a label after relabelling


class ActionModule(NodeAction):
    _requires_connection = False

    def act(self, **arguments: Any) -> dict[str, Any]:
        """Nodes outside `--limit` keep their entries, and those that have left the inventory lose them."""
        path, host = Path(arguments["path"]).expanduser(), self.variable("inventory_hostname")
        others = set(self.variables["groups"]["all"]) - {host}
        try:
            with state_files.locked(run_directory() / "targets"):
                before = state_files.read(path) or []
                after = [entry for entry in before if entry["labels"][_HOST] in others]
                if arguments.get("state") != "absent":
                    labels = {name: str(value) for name, value in arguments["labels"].items()}
                    after.append({"targets": [arguments["address"]], "labels": {**labels, _HOST: host}})
                after.sort(key=lambda entry: entry["labels"][_HOST])
                if after != before and not self._task.check_mode:
                    state_files.write(path, after)
        except OSError as error:
            raise RolloutError(f"cannot write {path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise RolloutError(f"{path} was not written by this playbook, and is left as it is") from error
        return {"changed": after != before}
