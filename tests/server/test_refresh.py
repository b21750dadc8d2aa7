import gzip
from pathlib import Path

import pytest

from cudafloor.collect.snapshot import Snapshot
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.server.refresh import THREAD_NAME, Refresher, pause_after
from tests.support import cards
from tests.support.exporter import serving


class Source:
    card = None

    def is_settled(self):
        return True

    def snapshot(self):
        return Snapshot(self.card, {})


def served(refresher, encoding):
    refresher.refresh()
    return b"".join(refresher.current().metrics.body(accept_encoding=encoding).chunks)


def test_each_card_is_served_as_a_new_exporter_would_serve_it():
    many = [{"name": f"job-{number}", "cuda": "13.0"} for number in range(400)]
    source = Source()
    kept = Refresher(source, builtin_tables())
    for card in (cards.card("570", *many), cards.card("570", *many[1:]), None, cards.card("580", many[0])):
        source.card = card
        fresh = Refresher(source, builtin_tables())
        assert served(kept, "gzip") == served(fresh, "gzip")
        assert gzip.decompress(served(kept, "gzip")) == served(fresh, "identity")


@pytest.mark.parametrize(("cpu_seconds", "pause"), [(0, 0.1), (0.0045, 0.15), (0.05, 0.2), (0.3, 0.6), (5, 1)])
def test_a_costlier_refresh_is_followed_by_a_longer_pause(cpu_seconds, pause):
    assert pause_after(cpu_seconds) == pytest.approx(pause)


def test_the_kernel_knows_the_thread_by_name(tmp_path, card):
    with serving(tmp_path, "--card", card) as exporter:
        names = [path.read_text().strip() for path in Path(f"/proc/{exporter.process.pid}/task").glob("*/comm")]
    assert names.count(THREAD_NAME) == 1
