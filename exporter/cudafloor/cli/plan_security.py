"""`cudafloor plan --security`."""

from __future__ import annotations

import datetime

import click

from cudafloor.decisions.report import dump_report
from cudafloor.decisions.security import SecurityReport, security_report
from cudafloor.fleet.prometheus.client import Client, NoAnswer
from cudafloor.fleet.prometheus.nodes import DOWN_FOR_SECONDS, NO_METRICS, read_fleet
from cudafloor.fleet.prometheus.scope import Scope
from cudafloor.knowledge.tables import Tables
from cudafloor.render.plan_export import as_limit
from cudafloor.verdict.status import Status


def plan_security(
    client: Client, scope: Scope, max_age: float, tables: Tables, form: str | None, is_verbose: bool
) -> Status:
    """Print the report, and return its status."""
    try:
        fleet = read_fleet(client, scope, 0, max_age, DOWN_FOR_SECONDS)
        report = security_report(fleet, scope.node_label, tables, datetime.date.today())
        failure = None if fleet.nodes else NO_METRICS
    except NoAnswer as error:
        failure, until = str(error), tables.advisories_until
        report = SecurityReport(
            status=Status.UNKNOWN, prometheus_error=failure, node_label=scope.node_label, advisories_until=until
        )
    if failure:
        click.echo(f"cudafloor: {failure}", err=True)
    if form == "json":
        click.echo(dump_report(report))
    elif form == "nodes":
        click.echo(as_limit(report.exposed))
    elif not failure:
        from cudafloor.render.security_table import print_security

        print_security(report, is_verbose)
    return report.status
