"""All that the collection uses of the Python package `cudafloor`. No other module imports it.

These parts of the package are private and change with it, so the two must be of one version.
"""

from __future__ import annotations

import logging

from ansible.errors import AnsibleError

VERSION = "0.2.0"
_ADVICE = (
    "In cudafloor's repository, pip install '.[ansible]' installs both. A copy that ansible-galaxy installed is found"
    " first: remove it, or replace it with ansible-galaxy collection install -f ./ansible"
)

try:
    import cudafloor
    from cudafloor import shipped
    from cudafloor.cli.config import Config, ServerSection
    from cudafloor.cli.credentials import connection_to
    from cudafloor.cli.plan import configured_waivers
    from cudafloor.cli.prometheus_options import PrometheusFlags
    from cudafloor.decisions.fitness import Wanted
    from cudafloor.decisions.report import Gate, NodePlan
    from cudafloor.facts.versions import DriverVersion
    from cudafloor.fleet.gatekeeper import Gatekeeper
    from cudafloor.fleet.planning import PlanRequest, plan_fleet
    from cudafloor.fleet.prometheus.client import NoAnswer
    from cudafloor.fleet.prometheus.target import ScrapeTarget, target_of
    from cudafloor.inputs.duration import Duration, spelled
    from cudafloor.inputs.errors import InputError
    from cudafloor.inputs.reading import convert
    from cudafloor.inputs.text import counted, first_few, printable
    from cudafloor.verdict.status import Status
except ImportError as error:
    raise AnsibleError(
        f"cudafloor.fleet needs the package cudafloor {VERSION} in the Python that runs Ansible ({error}). {_ADVICE}"
    ) from None

if cudafloor.__version__ != VERSION:
    raise AnsibleError(f"cudafloor.fleet is {VERSION}, and the package cudafloor is {cudafloor.__version__}. {_ADVICE}")

# Its reports say all that its log would, and Ansible complains of a worker that writes to standard error.
logging.getLogger("cudafloor").addHandler(logging.NullHandler())

PACKAGE_FOLDER = cudafloor.__path__[0]

__all__ = [
    "PACKAGE_FOLDER",
    "VERSION",
    "Config",
    "DriverVersion",
    "Duration",
    "Gate",
    "Gatekeeper",
    "InputError",
    "NoAnswer",
    "NodePlan",
    "PlanRequest",
    "PrometheusFlags",
    "ScrapeTarget",
    "ServerSection",
    "Status",
    "Wanted",
    "configured_waivers",
    "connection_to",
    "convert",
    "counted",
    "first_few",
    "plan_fleet",
    "printable",
    "shipped",
    "spelled",
    "target_of",
]
