"""What this collection's actions share: reaching the node, and failing in a way that `rescue` sees."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ansible import constants
from ansible.plugins.action import ActionBase

from ..module_utils.programs import StepError
from .remedy import Unreachable, as_text


def run_folder() -> Path:
    """Ansible makes it for this `ansible-playbook` alone, and removes it at the end."""
    return Path(constants.DEFAULT_LOCAL_TMP)


class NodeAction(ActionBase):  # type: ignore[misc]  # Ansible ships no annotations
    variables: dict[str, Any]

    def act(self, **arguments: Any) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.variables = task_vars or {}
        try:
            return {**super().run(tmp, task_vars), **self.act(**_builtins(self._task.args))}
        except StepError as error:
            return {"failed": True, "msg": as_text(str(error))}

    def variable(self, name: str) -> Any:
        return _builtins(self._templar.template(self.variables.get(name)))

    def on_node(self, step: str, claim: dict[str, Any] | None = None, /, **arguments: Any) -> dict[str, Any]:
        """An unreachable host gets no `rescue`, so that becomes an ordinary failure here."""
        options = {"step": step, "arguments": arguments, **(claim or {})}
        try:
            result = self._execute_module("cudafloor.fleet.node", options, task_vars=self.variables)
        except AnsibleConnectionFailure as error:
            raise Unreachable(" ".join(str(error).split())[-200:]) from error
        if "answer" not in result:
            said = f"{result.get('msg', '')} {result.get('module_stderr', '')}"
            raise StepError(" ".join(said.split())[-800:])
        answer: dict[str, Any] = _builtins(result["answer"])
        return answer

    @contextlib.contextmanager
    def uploaded(self, file: Path) -> Iterator[str]:
        """Its path on the node, which needs no Python for this."""
        try:
            folder = self._make_tmp_path()
            self._transfer_file(str(file), f"{folder}/upload")
            yield f"{folder}/upload"
            self._remove_tmp_path(folder)
        except AnsibleConnectionFailure as error:
            raise Unreachable(" ".join(str(error).split())[-200:]) from error


def _builtins(value: Any) -> Any:
    """Without Ansible's lazy and tagged subclasses. A date in YAML becomes its text."""
    return json.loads(json.dumps(value, default=str))
