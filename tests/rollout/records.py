"""Settings, nodes and records as a run would have them."""

from pathlib import Path

import yaml

from cudafloor.decisions.report import NodePlan
from cudafloor.rollout.adapters.controller import this_run
from cudafloor.rollout.settings import PREFIX, read_settings, unusual_names
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.run_record import RunRecord
from cudafloor.rollout.state.survey import DriverPackages, NodeSurvey
from cudafloor.rollout.stored.node_record import NodeRecord, Work
from cudafloor.rollout.stored.origin import Origin
from cudafloor.rollout.stored.packages import PackageSet
from cudafloor.verdict.status import Status
from tests.stand_in.host import R570, R580

DEFAULTS = yaml.safe_load((Path(__file__).parents[2] / "ansible/roles/cudafloor/defaults/main.yml").read_text())
ANN = Origin("ann", "control1", 1000)
_REQUIRED = {"driver_version": R580, "prometheus": {"url": "http://p.test"}, "alertmanager": {"url": "http://a.test"}}


def variables(**given):
    return DEFAULTS | {PREFIX + name: value for name, value in (_REQUIRED | {"instance": "gpu1"} | given).items()}


def settings(**given):
    return read_settings(variables(**given))


def work(before=R570, after=R580, planned_at=0, **given):
    sides = PackageSet(before), PackageSet(after)
    return Work(*sides, NodePlan(Status.OK), 2, planned_at, **{"rollout": planned_at, **given})


def node(host="gpu1", survey=None, recorded=None, queued=None, installed=(R570,), installable=(), **given):
    usual = {"loaded": R570, "names": [host, host], "record": NodeRecord(work=recorded, queued=queued)}
    found = NodeSurvey(**usual | (survey or {}), packages=DriverPackages(installed, installable=installable))
    values = variables(**{"instance": host, **given})
    return Node(
        host, read_settings(values), unusual_names(values, DEFAULTS), found, target=R580, driver=R580, work=work()
    )


def run(playbook="upgrade", **given):
    return RunRecord(playbook, False, this_run(), ANN, **given)
