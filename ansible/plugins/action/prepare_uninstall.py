"""Refuses to uninstall from a node that a rollout still needs, and can release the holds on its driver."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.node_action import NodeAction

from cudafloor.rollout.adapters.controller import has_ended
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.stored.migration import opened


class ActionModule(NodeAction):
    def act(self, **arguments: Any) -> dict[str, Any]:
        record = opened(self.on_node("status")["stored"])
        if record.unfinished or record.is_left_drained:
            raise RolloutError(
                "This node is in the middle of a driver change, and its gate needs the exporter. First run the playbook"
                " cudafloor.fleet.upgrade, rollback or abandon."
            )
        if record.claim and not has_ended(record.claim):
            raise RolloutError(f"A rollout on {record.claim.controller} has this node in its queue. Stop that first.")
        if not arguments["release_holds"]:
            return {}
        released = self.on_node("release_holds", is_trial=self._task.check_mode)["released"]
        return {"changed": bool(released), "released": released}
