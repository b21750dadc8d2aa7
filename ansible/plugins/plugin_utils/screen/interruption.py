"""What is left to say when the playbook ends before its report: which nodes are out, and what to run next."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from ansible.utils.display import Display

from ...module_utils.programs import StepError
from ..package import spelled
from ..state.ledger import Ledger
from ..state.node_record import Phase
from ..state.run_record import NodeOutcome
from . import report
from .text import node_list


def report_interruption(ledger: Ledger, inventories: Sequence[str]) -> None:
    """It reaches neither the nodes nor Alertmanager, since the operator is waiting for the prompt."""
    if not ledger.is_open or ledger.read().ended_at:
        return
    with ledger.update() as run:
        phases = {name: place.phase for name, place in run.places.items() if place.is_active and place.phase}
        # Those that an earlier run left out of service, and that this one had yet to take up.
        left = [name for name, place in run.places.items() if place.resumed and place.started_at is None]
        guarded = [ledger.node(name) for name, place in run.places.items() if place.is_guarded]
        for name, place in run.places.items():
            if name in phases:
                run.end(name, NodeOutcome.INTERRUPTED, f"in the phase {phases[name].value}")
            elif not place.outcome:
                run.end(name, NodeOutcome.NOT_STARTED, "the rollout stopped")
        run.stop("the playbook was interrupted")
        run.ended_at = time.time()
    content = report.build(ledger)
    page_after = max((node.settings.page_after for node in guarded if node), default=None)
    Display().display(
        "\n".join(
            [
                report.as_table(content),
                "",
                *_advice([*left, *run.named(NodeOutcome.STRANDED)], phases, page_after, inventories),
            ]
        )
    )
    try:
        report.write(content, Path(run.report_file))
    except StepError as error:
        Display().warning(str(error))


def _advice(out: list[str], phases: dict[str, Phase], page_after: int | None, inventories: Sequence[str]) -> list[str]:
    out = [name for name, phase in phases.items() if phase is not Phase.SOAK] + out
    lines = [
        f"Interrupted. Out of service: {node_list(out)}." if out else "Interrupted. It left no node out of service."
    ]
    if page_after:
        lines.append(f"Unless a playbook takes over within {spelled(page_after)}, CudaRolloutInterrupted will page.")
    if unfinished := list(dict.fromkeys([*phases, *out])):
        playbook = shlex.join(["ansible-playbook", *(word for each in inventories for word in ("-i", each))])
        limit = f"--limit {shlex.quote(','.join(unfinished))}"
        lines += [
            "  To carry on:             run the same command again",
            f"  To put them back:        {playbook} cudafloor.fleet.rollback {limit}",
            f"  To leave their drivers:  {playbook} cudafloor.fleet.abandon {limit}",
        ]
    return lines
