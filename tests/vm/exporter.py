"""The exporter in the guest, under the role's unit."""

import json
import shlex

import jinja2
import requests
import yaml
from plugins.module_utils import releases

from tests.ansible.controller import COLLECTION
from tests.support.exporter import Metrics
from tests.vm.disk import node_step
from tests.vm.guest import patiently

_ROLE = COLLECTION / "roles/cudafloor_exporter"


def _unit(node):
    """The role's template, with its defaults and with what it has found on the node."""
    templates = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    templates.filters["quote"] = shlex.quote
    (release,) = node["platform"]["releases"]
    return templates.from_string((_ROLE / "templates/cudafloor.service.j2").read_text()).render(
        yaml.safe_load((_ROLE / "defaults/main.yml").read_text()),
        cudafloor_exporter_release={"command": releases.command(release), "device_groups": node["device_groups"]},
    )


class GuestExporter:
    def __init__(self, guest):
        self._guest = guest

    def install(self):
        """As the role does, but without Ansible, whose modules would take the guest more than a minute."""
        node = json.loads(self._guest(shlex.join(node_step("describe()"))))
        self._guest.write("/etc/cudafloor/config.yml", f"expected_gpus: {self._gpus(node['platform'])}")
        self._guest.write("/etc/systemd/system/cudafloor.service", _unit(node))
        self._guest("systemctl enable cudafloor; systemctl restart cudafloor")

    def _gpus(self, platform):
        call = f"hardware({platform['releases'][0]!r}, {platform['python']!r}, None)"
        return json.loads(self._guest(shlex.join(node_step(call))))["gpus"]

    def log(self):
        return self._guest("journalctl --unit cudafloor --output cat")

    def metrics(self):
        return Metrics(requests.get(f"http://127.0.0.1:{self._guest.exporter_port}/metrics", timeout=60).text)

    def scrapes_until(self, condition):
        """Every scrape from now on, up to the first that meets the condition."""
        scrapes = []

        def is_met():
            scrapes.append(self.metrics())
            assert condition(scrapes[-1]), _summary(scrapes[-1])
            return scrapes

        return patiently(is_met)

    def wait_for(self, metric, expected, /, **labels):
        """The first scrape with that value. None stands for no such series."""
        return self.scrapes_until(lambda metrics: metrics.value(metric, **labels) == expected)[-1]


def _summary(metrics):
    shown = ("workload_running", "workload_recent_failures", "workload_floor_satisfied", "nvml_error_info")
    return "\n".join(f"{name} {each.labels} {each.value}" for name in shown for each in metrics.find(name))
