"""Keeping a run's silences alive. They are short, so that they run out soon after the controller is lost."""

from __future__ import annotations

import contextlib

from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.ports import Ports
from cudafloor.rollout.state.run_record import RunRecord

_RENEWALS_IN_A_SILENCE = 8


def renew_silences(ports: Ports) -> None:
    """Extend them until the run ends, or its playbook has gone."""
    due: dict[str, float] = {}
    first = ports.ledger.read().started
    while (run := ports.ledger.read()).started == first and not (run.ended_at or ports.controller.has_ended(run.owner)):
        for host in [host for host, place in run.places.items() if place.is_guarded]:
            now = ports.clock.now()
            if now >= due.get(host, 0) and _is_kept(run, host, now):
                due[host] = now + _renew(ports, host)
        ports.clock.sleep(1)


def _is_kept(run: RunRecord, host: str, now: float) -> bool:
    place = run.places[host]
    is_in_hand = place.has_returned or not (place.outcome or place.is_lost(now))
    return place.is_guarded and is_in_hand and not run.ended_at


def _renew(ports: Ports, host: str) -> float:
    """Return the seconds until the next time. An Alertmanager that does not answer is tried again then."""
    with ports.ledger.lock(host):
        node, run = ports.ledger.node(host), ports.ledger.read()
        if not node or not _is_kept(run, host, ports.clock.now()):
            return 0
        alerts = ports.alertmanager.of(node)
        with contextlib.suppress(RolloutError):
            alerts.extend_silences()
            if run.places[host].is_active:  # Alertmanager forgets its alerts when it restarts
                alerts.guard(run.started)
    return node.settings.page_after / _RENEWALS_IN_A_SILENCE
