"""A step of a rollout that runs once, for all the nodes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils import state_files
from ..module_utils.programs import StepError
from ..plugin_utils import fleet_steps, report
from ..plugin_utils.ledger import Ledger
from ..plugin_utils.node_action import NodeAction, run_folder
from ..plugin_utils.schedule import Place, Schedule


class ActionModule(NodeAction):
    BYPASS_HOST_LOOP = True
    _requires_connection = False

    def act(self, **arguments: Any) -> dict[str, Any]:
        ledger, present = Ledger(run_folder() / "rollout"), self.variable("ansible_play_hosts")
        match arguments["step"]:
            case "open":
                places = {host: Place() for host in self.variable("ansible_play_hosts_all")}
                ledger.open(arguments["mode"], bool(self._task.check_mode), Schedule(places))
            case "plan":
                fleet_steps.plan(ledger, present)
            case "line_up":
                return {"queue": fleet_steps.line_up(ledger, present)}
            case "report":
                fleet_steps.close(ledger)
                self._report(ledger, Path(self.variable("cudafloor_report_file")).expanduser())
            case unknown:
                raise StepError(f"there is no step {unknown}")
        return {}

    def _report(self, ledger: Ledger, file: Path) -> None:
        content = report.build(ledger)
        Display().display(f"\n{report.table(content)}\n")
        try:
            state_files.write(file, content)
        except OSError as error:
            raise StepError(f"cannot write cudafloor_report_file {file}: {error.strerror}") from error
        if content["stopped"]:
            raise StepError(f"Stopped: {content['stopped']}")
