"""What Docker's records say, in orders of events that real Docker gives too seldom to test."""

import datetime
import json
import select
import shutil
import time
import types

import pytest

from cudafloor.collect.memory import Memory
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.system.paths import Paths
from cudafloor.workloads.lifecycle.container_start import ContainerStart
from cudafloor.workloads.linux.inotify import Watches
from cudafloor.workloads.model.settings import DiscoverySettings
from cudafloor.workloads.model.sighting import Ending
from cudafloor.workloads.runtimes.containerd_task import ContainerdTask
from cudafloor.workloads.runtimes.daemons import RuntimeDirectory
from cudafloor.workloads.runtimes.docker import Docker
from cudafloor.workloads.runtimes.protocol import RuntimeContext
from tests.support.cards import card

BACK_OFF = {"Running": True, "Restarting": True, "ExitCode": 1}


class DataRoot:
    def __init__(self, directory):
        self._container = directory / "docker/containers/old"
        self._container.mkdir(parents=True)
        self.daemons = types.SimpleNamespace(
            docker_roots={RuntimeDirectory("/", str(directory / "docker"))}, containerd_roots=set(), pids=()
        )

    def record(self, name, ended, restarts=0, **state):
        state["FinishedAt"] = datetime.datetime.fromtimestamp(ended, datetime.timezone.utc).isoformat()
        record = {"Name": f"/{name}", "Path": "/app/train", "State": state, "RestartCount": restarts}
        (self._container / "new").write_text(json.dumps(record))
        (self._container / "new").replace(self._container / "config.v2.json")

    def remove(self):
        shutil.rmtree(self._container)


@pytest.fixture
def data_root(tmp_path):
    return DataRoot(tmp_path)


@pytest.fixture
def docker(node, data_root, monkeypatch):
    """Without inotify, so that the test says when a change is seen."""

    def follow(record):
        node.schedule.follow(ContainerStart(record, node.context))

    monkeypatch.setattr(time, "time", lambda: node.time.wall)
    with select.epoll() as poller:
        yield Docker(RuntimeContext(node.paths, DiscoverySettings(), Watches(poller), follow), data_root.daemons)


def listed(node):
    """For each name: whether it runs, and its failures."""
    while node.is_reading:
        node.answer()
    host = card("570.133.20").host
    memory = Memory(900, (), builtin_tables(), node.time.clock.booted)
    for sighting in node.sightings:
        memory.note(sighting, host, node.time.now)
    return {each.name: (each.running, each.recent_failures) for each in memory.workloads(host, node.time.now)}


@pytest.mark.parametrize("last_name", ["app", "renamed"])
def test_the_removal_of_a_crash_loop_leaves_its_successor_listed(node, data_root, docker, last_name):
    ended = node.time.wall
    for name in ("app", last_name):
        data_root.record(name, ended, **BACK_OFF)
        docker.look()
        node.wait(1)
    assert listed(node) == {"app": (False, 1)}
    node.start_container()
    node.wait(1)
    data_root.remove()
    docker.look()
    assert listed(node) == {"app": (True, 1)}


def test_a_loop_that_is_removed_while_it_has_a_task_is_dropped(node, data_root, docker):
    data_root.record("app", node.time.wall, **BACK_OFF)
    docker.look()
    node.wait(1)
    files = node.start_container()
    docker.task_started("old", next(each for each in node.schedule.followers if each.pidfd))
    files.recorded = Ending.UNKNOWN
    node.end_process()
    node.wait(1)
    assert listed(node) == {"app": (False, 1)}
    data_root.remove()
    docker.look()
    assert listed(node) == {}


def test_a_loop_that_is_found_in_the_records_has_failed_before(node, data_root, docker):
    data_root.record("app", node.time.wall, restarts=3, **BACK_OFF)
    docker.look()
    assert listed(node) == {"app": (False, 2)}


def test_a_restart_that_we_watched_die_has_failed_once(node):
    files = node.create_container()
    files.description = files.description._replace(is_restart=True)
    files.recorded, files.is_there = Ending.FAILED, False
    node.wait(0.1)
    assert listed(node) == {"app": (False, 1)}


@pytest.mark.parametrize("clock_step", [0, -3600])
def test_a_task_takes_the_end_that_was_recorded_after_it_was_found(tmp_path, data_root, clock_step):
    data_root.record("app", time.time() - 60, ExitCode=0)
    directory = tmp_path / "state/moby/old"
    directory.mkdir(parents=True)
    (directory / "config.json").write_text('{"process": {}}')
    task = ContainerdTask(RuntimeDirectory("/", str(directory)), Paths(), data_root.daemons)
    assert task.describe().identity.name == "app"
    assert task.ending() is None
    data_root.record("app", time.time() + 1 + clock_step, ExitCode=1)
    assert task.ending() is Ending.FAILED
