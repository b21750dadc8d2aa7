"""What a run is about to do: its settings, the order, and what will change on each node."""

from __future__ import annotations

import collections
import itertools
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ..package import Duration, first_few, spelled
from ..settings import PREFIX
from ..state.ledger import plain
from ..state.node import Node
from ..state.run_record import RunRecord
from .text import as_text, grouped, node_list

_OF_ONE_NODE = ("instance", "kubernetes_node", "slurm_node", "canary")
_MOST_BLOCKERS = 5
_WIDTH = 120


def describe(run: RunRecord, fleet: Sequence[Node]) -> str:
    """`fleet` has the nodes of the queue, in its order."""
    sections = {
        f"Settings (each name begins with {PREFIX})": _settings(
            fleet, () if run.mode == "upgrade" else ("driver_version",)
        ),
        "Order": _order(run),
        "Packages": _packages(fleet),
        "Kernels": _kernels(fleet),
        "Excused at the gate": _excused(fleet),
        "Workloads may have been missed": _thin_histories(fleet),
        "A drain would now wait for": _blockers(fleet),
    }
    parts = ("\n  ".join([title, *lines]) for title, each in sections.items() if (lines := list(map(as_text, each))))
    return "\n".join(parts) + "\n\n"


def _settings(fleet: Sequence[Node], unused: Sequence[str]) -> Iterator[str]:
    """The values that most nodes have, and then those in which some differ."""
    shown = {node.host: _shown(node, unused) for node in fleet}
    usual = {name: collections.Counter(each[name] for each in shown.values()) for name in shown[fleet[0].host]}
    common = {name: counts.most_common(1)[0][0] for name, counts in usual.items()}
    yield from _wrapped([f"{name}={value}" for name, value in common.items() if value])
    differences = (
        (host, tuple(pair for pair in own.items() if pair not in common.items())) for host, own in shown.items()
    )
    for pairs, hosts in grouped(differences).items():
        if pairs:
            yield from _wrapped([f"{node_list(hosts)}:", *(f"{name}={value}" for name, value in pairs)])


def _shown(node: Node, unused: Sequence[str]) -> dict[str, str]:
    """Without what may be a secret: a login in a URL, a header's value, or an argument of kubectl."""
    values = {name.removeprefix(PREFIX): value for name, value in plain(node.settings).items()}
    values |= {"drains": node.survey.drains, "kubectl": values["kubectl"][0]}
    for server in ("prometheus", "alertmanager"):
        section = {key: value for key, value in values[server].items() if value is not None}
        section["url"] = re.sub(r"//.*@", "//", section["url"])
        values[server] = section | ({"headers": sorted(section["headers"])} if "headers" in section else {})
    return {name: _value(value) for name, value in values.items() if name not in (*_OF_ONE_NODE, *unused)}


def _value(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value in ([], {}) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _wrapped(words: Sequence[str]) -> list[str]:
    return textwrap.wrap(" ".join(words), _WIDTH - 2, break_long_words=False, break_on_hyphens=False)


def _excused(fleet: Sequence[Node]) -> Iterator[str]:
    excuses = ((node.host, str(each)) for node in fleet if node.plan for each in node.plan.excused)
    return (f"{node_list(hosts)}: {excuse}" for excuse, hosts in grouped(excuses).items())


def _thin_histories(fleet: Sequence[Node]) -> Iterator[str]:
    plans = [(node.host, node.plan, Duration(node.settings.look_back).seconds) for node in fleet if node.plan]
    short = {host: p.history_seconds for host, p, wanted in plans if (p.history_seconds or 0) < wanted}
    if short:
        reach = spelled(min(length or 0 for length in short.values()))
        yield f"{node_list(list(short))}: the data goes back as little as {reach} of the look-back"
    if holes := {host: plan.history_gap_seconds for host, plan, _ in plans if plan.history_gap_seconds}:
        yield f"{node_list(list(holes))}: the data has gaps of at least {spelled(min(holes.values()))} in all"


def _order(run: RunRecord) -> Iterator[str]:
    has_canary: set[str] = set()

    def part_of(name: str) -> str:
        place = run.places[name]
        is_first = place.target not in has_canary
        has_canary.add(place.target)
        if place.resumed:
            return f"to {place.target}, unfinished"
        return f"to {place.target}, alone, as the canary" if is_first else f"to {place.target}"

    for part, names in itertools.groupby(run.queue, part_of):
        yield f"{node_list(names)} {part}"
    yield f"Batches of {run.batch_size}, with at most {run.limit} out of service"


def _packages(fleet: Sequence[Node]) -> Iterator[str]:
    for changes, hosts in grouped((node.host, tuple(_package_changes(node))) for node in fleet).items():
        yield node_list(hosts)
        yield from (f"  {change}" for change in changes or ["the same packages are installed again"])


def _package_changes(node: Node) -> Iterator[str]:
    if not node.work or node.only_returns:
        yield "none"
        return
    sets = (node.work.after, node.work.before) if node.work.is_reverting else (node.work.before, node.work.after)
    old, new = ({package["name"]: package["version"] for package in each["packages"]} for each in sets)
    yield from (f"remove  {name} {old[name]}" for name in sorted(old.keys() - new.keys()))
    yield from (
        f"change  {name} {old[name]} -> {new[name]}" for name in sorted(new) if old.get(name, new[name]) != new[name]
    )
    yield from (f"install {name} {new[name]}" for name in sorted(new.keys() - old.keys()))


def _kernels(fleet: Sequence[Node]) -> Iterator[str]:
    for (running, following), hosts in grouped(
        (n.host, (n.survey.kernel, n.survey.hardware["next_kernel"])) for n in fleet
    ).items():
        if running != following:
            yield f"{node_list(hosts)}: the reboot also changes the kernel, from {running} to {following}"


def _blockers(fleet: Sequence[Node]) -> Iterator[str]:
    return (f"{node.host}: {first_few(node.blockers, _MOST_BLOCKERS)}" for node in fleet if node.blockers)
