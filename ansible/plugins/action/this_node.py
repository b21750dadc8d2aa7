"""A step of a rollout for one node."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.machine import AnsibleMachine
from ..plugin_utils.node_action import NodeAction, ports_of_this_run, role_defaults

from cudafloor.rollout.adapters.heartbeat import reminding
from cudafloor.rollout.engine import NodeSteps
from cudafloor.rollout.errors import PlaybookGone, RolloutError
from cudafloor.rollout.ports import Ports
from cudafloor.rollout.routes import SITE_STEPS
from cudafloor.rollout.settings import PREFIX, VARIABLES, read_settings, unusual_names
from cudafloor.rollout.state.node import Node, SiteFailure


class ActionModule(NodeAction):
    def act(self, **arguments: Any) -> dict[str, Any]:
        ports, host = ports_of_this_run(), self.variable("inventory_hostname")
        owner = ports.ledger.read().owner
        steps = NodeSteps(ports, host, lambda node: AnsibleMachine(self, node, owner))
        match arguments["step"]:
            case "survey":
                self._survey(steps, host)
            case "prepare":
                return {"changed": steps.prepare()}
            case "advance":
                return self._advance(ports, steps, host)
            case "site_tasks_failed":
                why = f'the task "{arguments["task"]}" failed: {" ".join(arguments["message"].split())[:300]}'
                steps.site_tasks_failed(SiteFailure(why, arguments["timed_out"]))
            case "let_go":
                steps.let_go()
            case unknown:
                raise RolloutError(f"there is no step {unknown}")
        return {}

    def _survey(self, steps: NodeSteps, host: str) -> None:
        values = {name: self.variable(name) for name in VARIABLES}
        try:
            settings = read_settings(values)
            for step in SITE_STEPS:
                if path := getattr(settings, step.value):
                    self.check_tasks(PREFIX + step.value, path)
        except RolloutError as error:
            steps.refuse(str(error))
        else:
            steps.survey(Node(host, settings, unusual_names(values, role_defaults())))

    def _advance(self, ports: Ports, steps: NodeSteps, host: str) -> dict[str, Any]:
        if not (node := ports.ledger.node(host)):
            return {"tasks": None}
        try:
            with reminding(ports, node.settings.progress_interval):
                tasks = steps.advance()
        except PlaybookGone:
            raise RolloutError("the playbook has gone") from None
        return {"tasks": tasks, "changed": ports.ledger.read().places[host].started_at is not None}
