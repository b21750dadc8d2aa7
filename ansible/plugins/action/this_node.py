"""A step of a rollout for one node."""

from __future__ import annotations

import time
from typing import Any

from ..module_utils.programs import StepError
from ..plugin_utils import checks
from ..plugin_utils.change import Change
from ..plugin_utils.ledger import Ledger
from ..plugin_utils.node_action import NodeAction, run_folder
from ..plugin_utils.remedy import Fault

_CHECKS = {"survey": checks.survey, "prepare": checks.prepare, "let_go": checks.let_go}


class ActionModule(NodeAction):
    def act(self, **arguments: Any) -> dict[str, Any]:
        ledger, host, step = (
            Ledger(run_folder() / "rollout"),
            self.variable("inventory_hostname"),
            arguments.pop("step"),
        )
        if step in _CHECKS:
            return {"changed": bool(_CHECKS[step](self, ledger, host))}
        notes = ledger.notes(host)
        if not notes or not notes.work or host not in ledger.peek().queue:
            return {"goes": False}
        if step != "weigh_failure":
            notes.step = step
            # A timeout ends this process with no chance to save.
            ledger.save(notes)
        self._expect_next_step(ledger, host, None)
        try:
            result: dict[str, Any] = getattr(Change(self, ledger, notes, notes.work), step)(**arguments)
            return result
        except StepError as error:
            notes.fault, notes.remedy = str(error), error.remedy if isinstance(error, Fault) else None
            raise
        finally:
            ledger.save(notes)
            patience = max(notes.settings.task_timeout, 2 * notes.settings.reboot_timeout)
            self._expect_next_step(ledger, host, time.time() + patience)

    def _expect_next_step(self, ledger: Ledger, host: str, due: float | None) -> None:
        with ledger.schedule() as schedule:
            place = schedule.places[host]
            place.due = due if place.is_active else None
