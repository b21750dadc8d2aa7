"""`cudafloor smoke`."""

from __future__ import annotations

import json
import sys

import click
import msgspec
from rich.text import Text

from cudafloor.cli.exit_status import exit_status
from cudafloor.cli.options import common_options, seconds
from cudafloor.config.file import Config
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.text import printable
from cudafloor.render.terminal import grid, show, status_text
from cudafloor.smoke.runner import FRAMEWORKS, Report, run_probes
from cudafloor.smoke.targets import container_python, local_python


@click.command()
@click.option("--python", metavar="PATH", help="Test the frameworks of this Python interpreter or environment.")
@click.option("--container", metavar="NAME", help="Test the frameworks in this running container.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    default="300",
    callback=seconds,
    show_default=True,
    help="How long all the checks may take.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the checks as JSON.")
@common_options
def smoke(python: str | None, container: str | None, timeout: float, as_json: bool, config: Config) -> None:
    """Run real GPU work, and report what CUDA or the framework itself sees.

    With no option it needs no framework: it runs one tiny kernel on each GPU through the driver.
    """
    for flag, value in (("--python", python), ("--container", container)):
        if value == "":  # an unset shell variable must not be taken to mean the driver's test
            raise InputError(f"{flag}: the name is empty")
    try:
        if container:
            report = run_probes(container_python(container, python), FRAMEWORKS, timeout)
        elif python:
            report = run_probes(local_python(python), FRAMEWORKS, timeout)
        else:
            report = run_probes([sys.executable], ["driver"], timeout)
    except OSError as error:
        raise InputError(f"cannot run {error.filename or python}: {error.strerror}") from error
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(report), indent=2))
    else:
        _print(report)
    click.get_current_context().exit(exit_status(report.status))


def _print(report: Report) -> None:
    table = grid(3)
    for check in report.checks:
        facts = ", ".join(f"{key} {value}" for key, value in (check.facts or {}).items() if value is not None)
        problem = ": ".join(filter(None, (check.reason, check.message)))
        lines = filter(None, (printable(facts), problem, check.fix and f"Fix: {check.fix}"))
        table.add_row(status_text(check.status), Text(printable(check.name), "bold"), Text("\n".join(lines)))
    show(table, Text("\nStatus: ", "bold") + status_text(report.status))
