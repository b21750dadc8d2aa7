"""Settings, nodes and records as a run would have them, for tests of the decisions."""

import yaml
from plugins.plugin_utils.settings import PREFIX, read_settings
from plugins.plugin_utils.state.node import Node, NodeSurvey
from plugins.plugin_utils.state.node_record import NodeRecord, Work
from plugins.plugin_utils.state.owner import Origin, this_run
from plugins.plugin_utils.state.run_record import RunRecord

from tests.ansible.controller import COLLECTION
from tests.stand_in.host import R570, R580

DEFAULTS = yaml.safe_load((COLLECTION / "roles/cudafloor/defaults/main.yml").read_text())
ANN = Origin("ann", "control1", 1000)
_REQUIRED = {"driver_version": R580, "prometheus": {"url": "http://p.test"}, "alertmanager": {"url": "http://a.test"}}


def settings(**given):
    values = _REQUIRED | {"instance": "gpu1"} | given
    return read_settings(DEFAULTS | {PREFIX + name: value for name, value in values.items()}, "upgrade")


def work(before=R570, after=R580, planned_at=0, **given):
    return Work({"version": before}, {"version": after}, {}, 2, planned_at, **{"rollout": planned_at, **given})


def node(host="gpu1", survey=None, recorded=None, queued=None, **given):
    found = NodeSurvey(**{"loaded": R570, "installed": [R570], **(survey or {})})
    record = NodeRecord(work=recorded, queued=queued)
    return Node(host, settings(**{"instance": host, **given}), found, record, target=R580, work=work())


def run(mode="upgrade", **given):
    return RunRecord(mode, False, this_run(), ANN, **given)
