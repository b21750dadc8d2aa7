import json
import sys
from types import SimpleNamespace

import pytest

from tests.ansible.controller import controller_of, install_collection
from tests.ansible.site import started
from tests.fleet_nodes.fleet import four_nodes

collect_ignore_glob = ["test_*.py"] if sys.version_info < (3, 11) else []  # as old as ansible-core 2.19 goes


@pytest.fixture(scope="session")
def collections(tmp_path_factory):
    return install_collection(tmp_path_factory.mktemp("collections"))


@pytest.fixture(scope="session")
def fleet():
    """Its nodes are off between tests."""
    with four_nodes() as fleet:
        yield fleet


@pytest.fixture(scope="session")
def installed(fleet, collections):
    """The fleet as `install` left it, and the scrape targets that it wrote."""
    fleet.restart()
    (fleet.folder / "first").mkdir()
    with controller_of(fleet, fleet.folder / "first", collections) as controller:
        assert controller.run("install").status == 0
    for node in fleet:
        node.freeze()
    return SimpleNamespace(fleet=fleet, targets=json.loads((controller.folder / "cudafloor-targets.json").read_text()))


@pytest.fixture
def node(fleet):
    """The first one, alone and with no monitoring."""
    fleet.restart(1)
    yield fleet[0]
    fleet[0].power_off()


@pytest.fixture
def site(installed, collections):
    with started(installed, collections) as site:
        yield site
