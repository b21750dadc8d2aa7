"""Prints what `node_status` has found on all the nodes."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ..plugin_utils.node_action import NodeAction

from cudafloor.inputs.reading import convert
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.screen.status import NodeStatus, as_table
from cudafloor.rollout.text import node_list


class ActionModule(NodeAction):
    BYPASS_HOST_LOOP = True
    _requires_connection = False

    def act(self, **arguments: Any) -> dict[str, Any]:
        fleet = convert(arguments["nodes"], dict[str, NodeStatus])
        Display().display(as_table(fleet))
        if not arguments.get("stop") or self._task.check_mode:
            return {}
        unheard = [name for name, status in fleet.items() if status.phase in ("unreachable", "not known")]
        if any(status.is_claimed for status in fleet.values()):
            Display().display("The rollout will finish the nodes that it has begun, and begin no other.")
        elif unheard:
            raise RolloutError(f"No rollout was told to stop. One may hold {node_list(unheard)}; try again.")
        else:
            Display().display("No rollout holds these nodes. One that is still in its first checks holds none yet.")
        return {}
