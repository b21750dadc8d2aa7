import queue
import time

import pytest

from cudafloor.workloads.linux import directory_poller
from cudafloor.workloads.linux.directory_poller import DirectoryPoller
from tests.support import fuse
from tests.support.processes import eventually


class Polled:
    def __init__(self, root, *names, since):
        self._actions, self._changed = queue.SimpleQueue(), []
        self._poller = DirectoryPoller(self._actions.put)
        for name in names:
            self._poller.watch(name, str(root), [f"/{name}"], since, lambda name=name: self._changed.append(name))

    def changes(self):
        self._changed.clear()
        eventually(lambda: self._poller.poll() or not self._actions.empty())
        self._actions.get()()
        return list(self._changed)


def test_only_the_directory_that_has_changed_is_reported(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b\nc").mkdir()
    polled = Polled(tmp_path, "a", "b\nc", "absent", since=time.time() + 60)
    assert polled.changes() == []
    (tmp_path / "b\nc").rename(tmp_path / "absent")
    eventually(lambda: polled.changes() == ["b\nc", "absent"])


def test_a_change_before_the_first_poll_is_reported(tmp_path):
    (tmp_path / "a").mkdir()
    assert Polled(tmp_path, "a", since=time.time() - 60).changes() == ["a"]


@pytest.mark.slow
def test_a_volume_that_hangs_hides_no_others_change(tmp_path, monkeypatch):
    monkeypatch.setattr(directory_poller, "_DEADLINE_SECONDS", 2)
    (tmp_path / "a").mkdir()
    with fuse.stalled(tmp_path / "bucket"):
        polled = Polled(tmp_path, "bucket/site", "a", since=0)
        eventually(lambda: polled.changes() == ["a"])
