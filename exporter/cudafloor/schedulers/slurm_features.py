"""The features of a Slurm node, and a job's constraint over them.

Slurm cannot compare versions, and refuses a job that names a feature that no node has, even beside an `|`. So each
feature is a condition that a job can require, and a term only ANDs them: a node that suits it has all of its names.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from cudafloor.facts.versions import Capability, DriverVersion
from cudafloor.knowledge.boundaries import first_release, listed_branches, listed_capabilities, listed_drivers
from cudafloor.knowledge.tables import Tables
from cudafloor.schedulers.allowed import AllowedNodes

Term = tuple[str, ...]
"""Features that a node must all have."""


class _Step(NamedTuple):
    """The drivers from one that a feature names up to the next, and what a job may do on them."""

    first: DriverVersion
    allowed: frozenset[Capability]
    failing: frozenset[Capability]
    """A GPU that those drivers do not run is in neither set, since such a node gets no features."""


def node_features(driver: DriverVersion, capabilities: Collection[Capability], tables: Tables) -> list[str]:
    return [
        *(_at_least(listed) for listed in listed_drivers(tables) if driver.meets(listed)),
        *(_at_most(branch) for branch in listed_branches(tables) if driver.branch <= branch),
        *(_without(listed) for listed in listed_capabilities(tables) if listed not in capabilities),
    ]


def constraint_terms(allowed: AllowedNodes) -> list[Term]:
    """A node must match one of them. An empty term is no condition at all."""
    if allowed.is_every_node:
        return [()]
    steps, branches = list(_steps(allowed)), listed_branches(allowed.tables)
    terms, end = [], 0
    for position, step in enumerate(steps):
        if position < end or not step.allowed:
            continue
        # Take in newer drivers for as long as no GPU is allowed on one and fails on another.
        wanted, excluded, end = step.allowed, step.failing, position + 1
        while end < len(steps) and (wanted | steps[end].allowed).isdisjoint(excluded | steps[end].failing):
            wanted, excluded, end = wanted | steps[end].allowed, excluded | steps[end].failing, end + 1
        without = map(_without, sorted(excluded))
        if all(later.failing <= excluded for later in steps[end:]):
            terms.append((_at_least(step.first), *without))
        elif whole := [branch for branch in branches if step.first.branch <= branch < steps[end].first.branch]:
            terms.append((_at_least(step.first), _at_most(whole[-1]), *without))
    return terms


def constraint(terms: Sequence[Term]) -> str:
    if len(terms) == 1:
        return "&".join(terms[0])
    return "|".join(f"({'&'.join(term)})" for term in terms)


def _steps(allowed: AllowedNodes) -> Iterator[_Step]:
    """No feature distinguishes the drivers of one step, so a GPU that fails on any of them fails on the step."""
    capabilities = listed_capabilities(allowed.tables)

    def step(first: DriverVersion, drivers: Sequence[DriverVersion]) -> _Step:
        existing = [(gpu, driver) for gpu in capabilities for driver in drivers if allowed.can_exist(gpu, driver)]
        failing = frozenset(gpu for gpu, driver in existing if not allowed.allows(gpu, driver))
        return _Step(first, frozenset(gpu for gpu, _ in existing) - failing, failing)

    listed = sorted(listed_drivers(allowed.tables), key=first_release)
    beyond = DriverVersion(str(listed[-1].branch + 1))
    for first, following in itertools.pairwise([*listed, beyond]):
        in_branch = (driver for driver in allowed.drivers if driver.branch == first.branch)
        yield step(first, [driver for driver in in_branch if driver.meets(first) and not driver.meets(following)])
    # No feature names a driver beyond the tables, so a term cannot begin there.
    yield step(beyond, [driver for driver in allowed.drivers if driver.meets(beyond)])._replace(allowed=frozenset())


def _at_least(driver: DriverVersion) -> str:
    return f"driver_ge_{driver}"


def _at_most(branch: int) -> str:
    return f"driver_le_{branch}"


def _without(capability: Capability) -> str:
    return f"no_sm{capability.major}{capability.minor}"
