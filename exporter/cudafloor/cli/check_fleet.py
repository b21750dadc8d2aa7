"""`cudafloor check --prometheus`."""

from __future__ import annotations

import click
from msgspec.structs import replace

from cudafloor.cli.prometheus_options import PrometheusFlags
from cudafloor.config.file import Config
from cudafloor.decisions.survey import Survey, Surveyor, dump_survey
from cudafloor.fleet.prometheus.client import NoAnswer
from cudafloor.fleet.prometheus.nodes import DOWN_FOR_SECONDS, NO_METRICS, read_fleet
from cudafloor.verdict.status import Status


def check_fleet(
    surveyor: Surveyor,
    prometheus: PrometheusFlags,
    instances: tuple[str, ...],
    max_age: float,
    form: str | None,
    config: Config,
) -> tuple[Survey, Status]:
    """Print the survey, and return it with the status that its policy counts.

    Prometheus is asked first: a wrong URL should not cost a download.
    """
    scope = prometheus.scope(config, instances)
    survey, counted = Survey(status=Status.UNKNOWN, node_label=scope.node_label), Status.UNKNOWN
    try:
        fleet = read_fleet(prometheus.client(config), scope, 0, max_age, DOWN_FOR_SECONDS)
    except NoAnswer as error:
        survey = replace(survey, prometheus_error=str(error))
    else:
        if fleet.nodes:
            survey, counted = surveyor.survey(fleet, scope.node_label)
    if not survey.groups:
        why = "none of the selected nodes has a GPU" if survey.without_gpus else NO_METRICS
        click.echo(f"cudafloor: {survey.prometheus_error or why}", err=True)
    if form == "json":
        click.echo(dump_survey(survey))
    elif survey.groups:
        from cudafloor.render.survey_table import print_survey

        print_survey(survey, config.all_tables())
    return survey, counted
