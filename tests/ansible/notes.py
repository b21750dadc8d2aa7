"""Settings and notes as a run would have them, for tests of the decisions."""

import yaml
from plugins.plugin_utils.ledger import Notes, Survey
from plugins.plugin_utils.settings import PREFIX, read_settings
from plugins.plugin_utils.work import Work

from tests.ansible.controller import COLLECTION
from tests.stand_in.host import R570, R580

DEFAULTS = yaml.safe_load((COLLECTION / "roles/cudafloor/defaults/main.yml").read_text())
_REQUIRED = {"driver_version": R580, "prometheus": {"url": "http://p.test"}, "alertmanager": {"url": "http://a.test"}}


def settings(**given):
    values = _REQUIRED | {"instance": "gpu1"} | given
    return read_settings(DEFAULTS | {PREFIX + name: value for name, value in values.items()}, "upgrade")


def work(before=R570, after=R580, planned_at=0, **given):
    return Work({"version": before}, {"version": after}, {}, 2, planned_at, **given)


def notes(host="gpu1", survey=None, **given):
    found = Survey(**{"loaded": R570, "installed": [R570], **(survey or {})})
    return Notes(host, settings(**{"instance": host, **given}), found, target=R580, work=work())
