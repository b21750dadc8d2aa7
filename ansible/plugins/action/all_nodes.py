"""A step of a rollout that runs once, for all the nodes."""

from __future__ import annotations

import atexit
import os
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ansible import context

from ..module_utils.programs import StepError
from ..plugin_utils import heartbeat
from ..plugin_utils.node_action import NodeAction, run_folder
from ..plugin_utils.package import counted
from ..plugin_utils.screen import report
from ..plugin_utils.screen.interruption import report_interruption
from ..plugin_utils.state.ledger import Ledger
from ..plugin_utils.state.owner import this_origin, this_run
from ..plugin_utils.state.run_record import NodeOutcome, Place, RunRecord
from ..plugin_utils.steps import fleet


def _ledger() -> Ledger:
    return Ledger(run_folder() / "rollout")


# Ansible imports an action in the playbook's own process, and after Ctrl-C nothing else can reach the terminal. A
# callback plugin could, but only where the site has enabled it. Workers end without calling exit handlers.
atexit.register(lambda: report_interruption(_ledger(), context.CLIARGS.get("inventory") or ()))


class ActionModule(NodeAction):
    BYPASS_HOST_LOOP = True
    _requires_connection = False

    def act(self, **arguments: Any) -> dict[str, Any]:
        ledger, present = _ledger(), self.variable("ansible_play_hosts")
        match arguments["step"]:
            case "open":
                self._open(ledger, arguments["mode"])
            case "plan":
                fleet.plan(ledger, present)
            case "line_up":
                return {"queue": fleet.line_up(ledger, present)}
            case "report":
                fleet.close(ledger)
                self._report(ledger)
            case unknown:
                raise StepError(f"there is no step {unknown}")
        return {}

    def _open(self, ledger: Ledger, mode: Any) -> None:
        file = Path(self.variable("cudafloor_report_file")).expanduser().absolute()
        existing = next(folder for folder in file.parents if folder.exists())
        if file.is_dir() or not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise StepError(f"cudafloor_report_file: {file} cannot be written")
        places = {host: Place() for host in self.variable("ansible_play_hosts_all")}
        ledger.open(RunRecord(mode, bool(self._task.check_mode), this_run(), this_origin(), str(file), places=places))
        if not self._task.check_mode:
            heartbeat.start(ledger)
        Display().display(f"Checking {counted(len(places), 'node')}.")

    def _report(self, ledger: Ledger) -> None:
        run, content = ledger.read(), report.build(ledger)
        Display().display(report.as_table(content))
        report.write(content, Path(run.report_file))
        if run.stopped and run.stopped.startswith("refused for "):  # the table has each reason
            refused = run.named(NodeOutcome.REFUSED)
            raise StepError(f"Stopped: {counted(len(refused), 'node')} refused, so no driver was changed.")
        if run.stopped:
            raise StepError(f"Stopped: {run.stopped}")
