"""The module behind this collection's actions."""

from __future__ import annotations

DOCUMENTATION = """
module: node
short_description: Do the node's half of one step
description: For this collection's own actions. Use the playbooks instead.
author: The cudafloor authors
options:
  step: {description: The step., type: str, required: true}
  arguments: {description: Its arguments., type: dict, default: {}}
  owner: {description: The rollout that claims the node. Without one the node is not claimed., type: dict}
  replacing: {description: A claim that this one may replace., type: dict}
  work: {description: What to record before the step., type: dict}
  patience: {description: Seconds to wait for an earlier step to end., type: float}
"""

import contextlib
import os
import signal
from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import node_steps as steps
from ..module_utils.programs import StepError

_STEPS: list[Callable[..., dict[str, Any]]] = [
    steps.describe,
    steps.unpack,
    steps.survey,
    steps.standing,
    steps.prepare,
    steps.check_saved,
    steps.read_traits,
    steps.drain,
    steps.stop_containers,
    steps.install,
    steps.after_boot,
    steps.smoke,
    steps.undrain,
    steps.note,
    steps.release,
]


def main() -> None:
    by_name = {step.__name__: step for step in _STEPS}
    options: dict[str, dict[str, Any]] = {name: {"type": "dict"} for name in ("owner", "replacing", "work")}
    options["step"] = {"required": True, "choices": list(by_name)}
    options["arguments"] = {"type": "dict", "default": {}}
    options["patience"] = {"type": "float"}
    module = AnsibleModule(options, supports_check_mode=True)
    given = module.params
    signal.signal(signal.SIGHUP, lambda *_: None)  # a step that has begun ends, with or without its controller
    os.umask(0o022)
    terms = {name: given[name] for name in ("owner", "replacing", "work", "patience")}
    claim = steps.claimed(**terms) if given["owner"] else None
    try:
        with claim or contextlib.nullcontext():
            answer = by_name[given["step"]](**given["arguments"])
    except (StepError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(answer=answer)


if __name__ == "__main__":
    main()
