"""Reads one node's record, and can ask the rollout that holds it to stop."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.node_action import NodeAction

from cudafloor.rollout.adapters.controller import has_ended, this_origin
from cudafloor.rollout.errors import RolloutError, Unreachable
from cudafloor.rollout.screen.status import NodeStatus, status_of
from cudafloor.rollout.stored.migration import opened
from cudafloor.rollout.text import plain


class ActionModule(NodeAction):
    def act(self, **arguments: Any) -> dict[str, Any]:
        stops = bool(arguments.get("stop")) and not self._task.check_mode
        try:
            answer = self.on_node("request_stop", by=plain(this_origin())) if stops else self.on_node("status")
            record = opened(answer["stored"])
            is_claimed = bool(record.claim and not has_ended(record.claim))
            status = status_of(record, answer["loaded"], answer["now"], is_claimed)
        except RolloutError as error:
            status = NodeStatus("unreachable" if isinstance(error, Unreachable) else "not known", note=str(error))
        return {"status": plain(status), "changed": stops and status.is_claimed}
