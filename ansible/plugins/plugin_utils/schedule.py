"""Whose turn it is: a canary for each target, then batches, within the limit on unavailable nodes and the window.

Ansible's `serial` and `max_fail_percentage` cannot do this. They run on after a rescued or unreachable host, and
fix the order before any drain has begun.
"""

from __future__ import annotations

from .state.run_record import NodeOutcome, Place, RunRecord


def line_up(run: RunRecord) -> None:
    """Unfinished nodes, the canaries, broken nodes, and the rest. Each repair makes room under the limit."""
    places = run.places
    waiting = sorted((name for name in places if places[name].is_waiting), key=lambda name: not places[name].chosen)
    canaries: dict[str, str] = {}
    for name in (name for name in waiting if places[name].chosen or not places[name].unavailable):
        canaries.setdefault(places[name].target, name)
    first = [name for name in waiting if places[name].resumed]
    first += canaries.values() if _unavailable(run) < run.limit else []
    first += [name for name in waiting if places[name].broken]
    run.queue = list(dict.fromkeys(first + waiting))


def _unavailable(run: RunRecord) -> int:
    return sum(place.unavailable or place.is_active for place in run.places.values())


def obstacle(run: RunRecord, name: str, now: float) -> tuple[NodeOutcome, str] | None:
    """Why that node, which is still untouched, may not be changed."""
    for other in (other for other, place in run.places.items() if place.is_lost(now)):
        run.stop(f"nothing has been heard of {other}")
    if run.stopped or (run.stop_request and not run.places[name].batch):
        return NodeOutcome.NOT_STARTED, "the rollout stopped"
    if run.window_end and now + run.longest_change > run.window_end:
        return NodeOutcome.DEFERRED, "too little of the maintenance window is left"
    return None


def admit(run: RunRecord, name: str, now: float) -> bool:
    """False while the node must wait. Otherwise it may drain, or has ended."""
    place, ending = run.places[name], obstacle(run, name, now)
    may_resume = place.resumed and not (run.stopped or run.stop_request)
    if may_resume and place.untouched:
        place.started_at = now  # it is out already, and waits for a batch like any other
    elif may_resume:
        _join(run, place, now)
    elif ending:
        outcome, why = ending
        run.end(name, outcome, f"{why}, and an earlier run left it unfinished" if place.resumed else why)
    elif any(run.places[earlier].is_waiting for earlier in run.queue[: run.queue.index(name)]):
        return False
    elif not place.unavailable and _unavailable(run) >= run.limit:
        if any(other.is_active for other in run.places.values()):
            return False
        run.end(name, NodeOutcome.NOT_STARTED, f"unavailable nodes: {_unavailable(run)}, and the limit is {run.limit}")
    elif place.drains_ahead:
        place.started_at = now
    else:
        return join_batch(run, name, now)
    return True


def join_batch(run: RunRecord, name: str, now: float) -> bool:
    """A batch takes nodes until it is full or one of them has finished. The next begins when all have."""
    place, places = run.places[name], run.places.values()
    is_proven = place.target in run.proven
    if not (is_proven or place.chosen) and any(p.chosen and p.is_active and p.target == place.target for p in places):
        return False
    members = [each for each in places if each.batch == run.batch and each.batch]
    working = [each for each in members if each.is_active]
    has_finished = any(each.outcome in (NodeOutcome.UPGRADED, NodeOutcome.ROLLED_BACK) for each in members)
    goes_alone = not is_proven or any(each.is_canary for each in working)
    if working and (has_finished or goes_alone or len(working) >= run.batch_size):
        return False
    if not working:
        run.batch += 1
    _join(run, place, now)
    return True


def _join(run: RunRecord, place: Place, now: float) -> None:
    run.batch = run.batch or 1
    place.batch, place.joined_at, place.is_canary = run.batch, now, place.target not in run.proven
    place.started_at = now if place.started_at is None else place.started_at


def foretell(run: RunRecord, now: float) -> None:
    """Empties the queue, as if each node in turn had gone well."""
    for name in run.queue:
        place = run.places[name]
        admit(run, name, now)
        if place.is_active:
            place.unavailable &= not (place.broken or place.resumed)
            place.is_canary = place.target not in run.proven and run.mode != "abandon"
            run.end(name, NodeOutcome.WOULD_CHANGE, "the canary" if place.is_canary else "")
            run.proven.add(place.target)
            place.started_at = None
    run.queue = []
