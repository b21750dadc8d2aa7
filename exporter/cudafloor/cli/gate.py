"""`cudafloor gate`."""

from __future__ import annotations

import click

from cudafloor.cli.exit_status import exit_status
from cudafloor.cli.options import common_options, driver_version, seconds
from cudafloor.cli.prometheus_options import PrometheusFlags, prometheus_options
from cudafloor.config.file import Config
from cudafloor.decisions.fitness import Wanted
from cudafloor.decisions.report import dump_report, load_baseline
from cudafloor.facts.versions import DriverVersion
from cudafloor.fleet.gatekeeper import Gatekeeper
from cudafloor.inputs.errors import InputError

_LATEST_SINCE = 1e11  # a time in milliseconds is above this


@click.command()
@click.option("--instance", metavar="NODE", required=True, help="The node to wait for: its value of --node-label.")
@click.option(
    "--driver",
    metavar="VERSION",
    required=True,
    callback=driver_version,
    help="The driver that must be loaded, such as 580.95.05 or R580.",
)
@click.option("--baseline", metavar="FILE", help="The output of `plan --json`. What it lists as excused is ignored.")
@click.option(
    "--gpus",
    type=click.IntRange(0, 1024),
    metavar="N",
    help="How many GPUs must be usable.  [default: as in the baseline]",
)
@click.option(
    "--since",
    type=float,
    metavar="UNIX_TIME",
    help="Ignore data from before this time.  [default: now, on Prometheus's clock]",
)
@click.option(
    "--scrapes",
    type=click.IntRange(1, 100),
    metavar="N",
    default=3,
    show_default=True,
    help="How many healthy scrapes in a row are required.",
)
@click.option(
    "--timeout", metavar="SECONDS", default="600", callback=seconds, show_default=True, help="How long to wait."
)
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@prometheus_options
@common_options
def gate(
    instance: str,
    driver: DriverVersion,
    baseline: str | None,
    gpus: int | None,
    since: float | None,
    scrapes: int,
    timeout: float,
    as_json: bool,
    prometheus: PrometheusFlags,
    config: Config,
) -> None:
    """Wait until fresh metrics show that a node is healthy on a driver.

    A definite fault, such as a lost GPU, ends the wait. At the timeout, the answer is "no" if fresh metrics show a
    fault or a workload that has stopped working, and otherwise "not known".
    """
    if since is not None and not 0 <= since < _LATEST_SINCE:
        raise InputError(f"--since: {since:.0f} is not a Unix time in seconds")
    scope = prometheus.scope(config, [instance])
    wanted = Wanted(driver, gpus, scrapes=scrapes)
    if baseline is not None:
        wanted = wanted.compared_with(load_baseline(baseline), instance)
    report = Gatekeeper(prometheus.client(config), scope, wanted, since, config.all_tables()).wait(timeout)
    if as_json:
        click.echo(dump_report(report))
    else:
        from cudafloor.render.gate_lines import print_gate

        print_gate(report)
    click.get_current_context().exit(exit_status(report.status))
