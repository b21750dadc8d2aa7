"""Asking `cudafloor plan` and `cudafloor gate`, which hold the decisions about health."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from cudafloor.config.file import WaiverRow
from cudafloor.config.prometheus import client_for, scope_for, waivers_of
from cudafloor.decisions.fitness import Wanted
from cudafloor.decisions.report import Gate, NodePlan
from cudafloor.facts.versions import DriverVersion
from cudafloor.fleet.gatekeeper import Gatekeeper
from cudafloor.fleet.planning import PlanRequest, plan_fleet
from cudafloor.fleet.prometheus.client import Client, NoAnswer
from cudafloor.fleet.prometheus.scope import Scope
from cudafloor.fleet.prometheus.target import ScrapeTarget, target_of
from cudafloor.inputs.duration import Duration
from cudafloor.inputs.errors import InputError
from cudafloor.rollout.errors import PrometheusSilent, RolloutError
from cudafloor.rollout.settings import PREFIX, Settings
from cudafloor.rollout.stored.node_record import Work

_VARIABLES = {
    "instance": "instance",
    "look_back": "look_back",
    "scrapes": "gate_scrapes",
    "tables": "tables",
    "timeout": "gate_timeout",
}


class Prometheus:
    """The port `Monitoring`."""

    def plan(
        self, settings: Settings, driver: str, instances: Sequence[str], waivers: Sequence[WaiverRow], is_rollback: bool
    ) -> dict[str, NodePlan]:
        with _as_rollout_errors():
            look_back, waived = Duration(settings.look_back).seconds, waivers_of([*settings.waivers, *waivers])
            request = PlanRequest(DriverVersion(driver), look_back, waivers=waived, is_rollback=is_rollback)
            report = plan_fleet(*_asking(settings, instances), request, settings.all_tables(), _variable)
        if report.prometheus_error:
            raise PrometheusSilent(report.prometheus_error)
        return report.nodes

    def gate(
        self,
        settings: Settings,
        work: Work,
        driver: str,
        since: float | None,
        timeout: float,
        on_wait: Callable[[str], None],
    ) -> Gate:
        with _as_rollout_errors():
            wanted = Wanted(DriverVersion(driver), work.gpus, work.baseline, settings.gate_scrapes)
            client, scope = _asking(settings, [settings.instance])
            return Gatekeeper(client, scope, wanted, since or None, settings.all_tables(), _variable).wait(
                timeout, on_wait
            )

    def scrape_target(self, settings: Settings) -> ScrapeTarget:
        with _as_rollout_errors():
            return target_of(*_asking(settings, [settings.instance]))


def _asking(settings: Settings, instances: Sequence[str]) -> tuple[Client, Scope]:
    return client_for(settings.prometheus, _variable), scope_for(settings.prometheus, instances, _variable)


def _variable(setting: str) -> str:
    return PREFIX + _VARIABLES.get(setting, f"prometheus.{setting}")


@contextmanager
def _as_rollout_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise RolloutError(str(error)) from error
    except NoAnswer as error:
        raise PrometheusSilent(str(error)) from error
