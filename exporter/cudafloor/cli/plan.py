"""`cudafloor plan`."""

from __future__ import annotations

import gc

import click

from cudafloor.cli.exit_status import exit_status
from cudafloor.cli.options import common_options, driver_version, duration, max_age_option
from cudafloor.cli.plan_security import plan_security
from cudafloor.cli.prometheus_options import PrometheusFlags, prometheus_options
from cudafloor.config.file import Config
from cudafloor.config.prometheus import waivers_of
from cudafloor.decisions.plan.totals import Standing, by_standing
from cudafloor.decisions.report import Plan, Waiver, dump_report
from cudafloor.facts.versions import DriverVersion
from cudafloor.fleet.planning import PlanRequest, plan_fleet
from cudafloor.fleet.prometheus.nodes import NO_METRICS
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.text import counted, printable
from cudafloor.render.plan_export import as_csv, as_limit, as_markdown


@click.command()
@click.option(
    "--driver", metavar="VERSION", callback=driver_version, help="The driver to move to, such as 580.95.05 or R580."
)
@click.option(
    "--instance", "instances", metavar="NODE", multiple=True, help="Plan only for this node. May be repeated."
)
@click.option(
    "--look-back",
    metavar="DURATION",
    default="24h",
    callback=duration,
    show_default=True,
    help="Include the workloads that ran within this period.",
)
@max_age_option
@click.option(
    "--waive",
    metavar="IMAGE=REASON",
    multiple=True,
    help="Do not let this finding of this image block a node. May be repeated.",
)
@click.option(
    "--rollback",
    is_flag=True,
    help="The nodes ran this driver before, so do not block them for having too little history.",
)
@click.option(
    "--security", is_flag=True, help="List the nodes by version, with the release that fixes its known vulnerabilities."
)
@click.option("--verbose", is_flag=True, help="List every image and every node, with each finding's evidence.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "nodes", "csv", "markdown"], case_sensitive=False),
    help="The output format. `nodes` prints the nodes that can be upgraded, one per line, for Ansible's --limit.",
)
@click.option(
    "--by",
    type=click.Choice(["image", "owner"], case_sensitive=False),
    default="image",
    show_default=True,
    help="With `owner`, give each namespace, Slurm account and Compose project its own rows, with their fixes.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json. `gate --baseline` reads this output.")
@prometheus_options
@common_options
def plan(
    driver: DriverVersion | None,
    instances: tuple[str, ...],
    look_back: float,
    max_age: float,
    waive: tuple[str, ...],
    rollback: bool,
    security: bool,
    verbose: bool,
    form: str | None,
    by: str,
    as_json: bool,
    prometheus: PrometheusFlags,
    config: Config,
) -> None:
    """Say what a driver would break and fix on each node.

    Without --driver, recommend the supported branch that suits the most nodes.
    """
    if as_json and form not in (None, "json"):
        raise InputError(f"--json contradicts --format {form}")
    if security and (driver or waive or rollback or by != "image" or form in ("csv", "markdown")):
        raise InputError("--security does not go with --driver, --waive, --rollback, --by, or --format csv or markdown")
    if not (driver or security) and (rollback or form == "nodes"):
        raise InputError(f"{'--rollback' if rollback else '--format nodes'} needs --driver")
    # A fleet has very many objects that live until the end, and garbage collection took a quarter of the time.
    gc.disable()
    try:
        scope, form = prometheus.scope(config, instances), "json" if as_json else form
        waivers = (*waivers_of(config.waivers or ()), *map(_waiver, waive))
        client, tables = prometheus.client(config), config.all_tables()
        if security:
            status = plan_security(client, scope, max_age, tables, form, verbose)
        else:
            report = plan_fleet(client, scope, PlanRequest(driver, look_back, max_age, waivers, rollback), tables)
            _print(report, form, verbose, by == "owner")
            status = report.status
    except InputError:
        if form == "nodes":  # an empty file would select every host
            click.echo(as_limit(()))
        raise
    click.get_current_context().exit(exit_status(status))


def _waiver(text: str) -> Waiver:
    image, _, reason = (part.strip() for part in text.rpartition("="))
    if not image or not reason.isidentifier():
        raise InputError(f"--waive: {text[:80]!r} is not IMAGE=REASON, such as trainer:v7=driver_below_floor")
    return Waiver(printable(image), reason.lower())


def _print(report: Plan, form: str | None, is_verbose: bool, by_owner: bool) -> None:
    if not report.nodes:
        click.echo(f"cudafloor: {report.prometheus_error or NO_METRICS}", err=True)
    if report.exposure and form in ("nodes", "csv", "markdown"):
        click.echo(f"cudafloor: {report.exposure.warning}", err=True)
    if form == "json":
        click.echo(dump_report(report))
    elif form == "nodes":
        names = by_standing(report.nodes)[Standing.CAN_GO]
        click.echo(as_limit(names))
        click.echo(f"cudafloor: {len(names)} of {counted(len(report.nodes), 'node')} can go", err=True)
    elif report.nodes and form in ("csv", "markdown"):
        click.echo((as_csv if form == "csv" else as_markdown)(report, by_owner), nl=False)
    elif report.nodes:
        from cudafloor.render.plan_table import print_plan

        print_plan(report, is_verbose, by_owner)
