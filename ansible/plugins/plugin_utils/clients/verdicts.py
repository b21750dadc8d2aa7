"""Asking `cudafloor plan` and `cudafloor gate`, which hold the decisions about health."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ...module_utils.programs import StepError
from ..package import (
    Config,
    DriverVersion,
    Duration,
    Gate,
    Gatekeeper,
    InputError,
    NoAnswer,
    NodePlan,
    PlanRequest,
    PrometheusFlags,
    ScrapeTarget,
    Wanted,
    configured_waivers,
    convert,
    plan_fleet,
    target_of,
)
from ..settings import PREFIX, Settings
from ..state.node_record import Work

_VARIABLES = {
    "instance": "instance",
    "look_back": "look_back",
    "scrapes": "gate_scrapes",
    "tables": "tables",
    "timeout": "gate_timeout",
}


class Silent(StepError):
    def __init__(self, why: str) -> None:
        super().__init__(f"Prometheus cannot answer: {why}")


def question(settings: Settings, waivers: Iterable[dict[str, str]] = ()) -> str:
    """Return the settings that a plan depends on. Nodes with the same ones can share a plan."""
    config = {"prometheus": settings.prometheus, "waivers": [*settings.waivers, *waivers], "tables": settings.tables}
    return json.dumps({key: value for key, value in config.items() if value}, sort_keys=True)


def plan(asked: str, driver: str, look_back: str, instances: Iterable[str], is_rollback: bool) -> dict[str, NodePlan]:
    config = _config(asked)
    with _as_step_errors():
        request = PlanRequest(
            DriverVersion(driver),
            Duration(look_back).seconds,
            waivers=configured_waivers(config),
            is_rollback=is_rollback,
        )
        scope = _PROMETHEUS.scope(config, list(instances))
        report = plan_fleet(_PROMETHEUS.client(config), scope, request, config.all_tables(), _variable)
    if report.prometheus_error:
        raise Silent(report.prometheus_error)
    return report.nodes


def gate(
    settings: Settings,
    work: Work,
    driver: str,
    since: float | None = None,
    on_wait: Callable[[str], None] = lambda why: None,
    timeout: float | None = None,
) -> Gate:
    """`on_wait` is called each time that the gate waits for something else."""
    config = _config(question(settings))
    with _as_step_errors():
        wanted = Wanted(DriverVersion(driver), work.gpus, convert(work.baseline, NodePlan), settings.gate_scrapes)
        client, scope = _PROMETHEUS.client(config), _PROMETHEUS.scope(config, [settings.instance])
        keeper = Gatekeeper(client, scope, wanted, since or None, config.all_tables(), _variable)
        return keeper.wait(settings.gate_timeout if timeout is None else timeout, on_wait)


def scrape_target(settings: Settings) -> ScrapeTarget:
    config = _config(question(settings))
    with _as_step_errors():
        return target_of(_PROMETHEUS.client(config), _PROMETHEUS.scope(config, [settings.instance]))


def _variable(setting: str) -> str:
    return PREFIX + _VARIABLES.get(setting, f"prometheus.{setting}")


_PROMETHEUS = PrometheusFlags({}, (), _variable)


def _config(asked: str) -> Config:
    """Numbers are read as text, as they are from a config file."""
    try:
        return convert(json.loads(asked, parse_int=str, parse_float=str), Config)
    except InputError as error:  # it starts with the key, which is the variable's name without its prefix
        raise StepError(f"{PREFIX}{error}") from error


@contextmanager
def _as_step_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise StepError(str(error)) from error
    except NoAnswer as error:
        raise Silent(str(error)) from error
