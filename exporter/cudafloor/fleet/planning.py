"""Reads a fleet from Prometheus, and plans its move to a driver."""

from __future__ import annotations

import datetime
from typing import NamedTuple

from msgspec.structs import replace

from cudafloor.decisions.plan.earlier import groups_that_matter
from cudafloor.decisions.plan.planner import Planner, fleet_status, marked_if_used
from cudafloor.decisions.plan.recommend import ranked
from cudafloor.decisions.report import Plan, Waiver
from cudafloor.facts.versions import DriverVersion
from cudafloor.fleet.prometheus.client import Client, NoAnswer
from cudafloor.fleet.prometheus.nodes import add_departed, read_fleet
from cudafloor.fleet.prometheus.scope import Scope
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.spelling import Spelling, as_flag
from cudafloor.knowledge.exposure import driver_exposure
from cudafloor.knowledge.tables import Tables
from cudafloor.verdict.status import Status


class PlanRequest(NamedTuple):
    """What `plan` is asked."""

    driver: DriverVersion | None
    """None asks for the supported branch that suits the most nodes."""
    look_back: float
    max_age: float = 300.0
    waivers: tuple[Waiver, ...] = ()
    is_rollback: bool = False


def plan_fleet(client: Client, scope: Scope, request: PlanRequest, tables: Tables, named: Spelling = as_flag) -> Plan:
    """Return the plan, which has `prometheus_error` if there was no answer. Raises InputError."""
    today = datetime.date.today()
    branches = tables.supported_branches(today)
    if not request.driver and not branches:
        raise InputError(f"every branch that this cudafloor knows has reached its end of life; give {named('driver')}")
    report = Plan(
        status=Status.UNKNOWN,
        driver=request.driver,
        node_label=scope.node_label,
        look_back_seconds=request.look_back,
        waivers=request.waivers,
        nodes={},
    )
    try:
        fleet = read_fleet(client, scope.whole, request.look_back, request.max_age)
        drivers = [request.driver] if request.driver else [DriverVersion(str(row.branch)) for row in branches]
        add_departed(client, scope.whole, fleet, groups_that_matter(fleet, drivers, tables))
    except NoAnswer as error:
        return replace(report, prometheus_error=str(error))
    planner = Planner(fleet, request.waivers, tables, today, request.is_rollback, named, scope.nodes)
    if request.driver:
        nodes = planner.nodes_on(request.driver)
    else:
        options = ranked(planner, branches)
        best, nodes = options[0]
        if any(node.known for node in nodes.values()):
            candidates = tuple(candidate for candidate, _ in options)
            report = replace(report, driver=DriverVersion(str(best.branch)), candidates=candidates)
    exposure = driver_exposure(report.driver, tables, today) if report.driver else None
    lengths = (node.history_seconds for node in nodes.values() if node.history_seconds is not None)
    return replace(
        report,
        status=fleet_status(nodes),
        time=fleet.time,
        exposure=exposure if exposure and exposure.cves else None,
        nodes=nodes,
        waivers=marked_if_used(request.waivers, nodes),
        history_seconds=min(lengths, default=None),
    )
