"""Records that earlier releases wrote.

The collection of commit 449c9ab wrote the one without a format number, and was killed in mid-install. 0.2.0 wrote the
two of format 2, in one rollout that Ctrl-C ended in its second node's install.
"""

import json
from pathlib import Path

import pytest

from cudafloor.rollout.changes.change import Aim
from cudafloor.rollout.changes.upgrade import aim_at
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.stored.migration import opened
from cudafloor.rollout.stored.node_record import Phase
from cudafloor.rollout.text import plain
from tests.ansible.site import started
from tests.rollout.records import node
from tests.stand_in.host import R570, R580

STORED, DONE, INTERRUPTED = (
    json.loads((Path(__file__).parents[1] / f"data/{name}.json").read_text())
    for name in ("unnumbered-rollout", "rollout-2-done", "rollout-2-interrupted")
)
_FAILED = {"is_reverting": True, "why": "the gate failed"}


def stored(claim=STORED["claim"], **work):
    return {"claim": claim, "work": STORED["work"] | work}


def lost(old, new, where=""):
    """Yield each place at which `new` lacks a value of `old`."""
    if isinstance(old, dict):
        for key, value in old.items():
            yield from lost(value, new.get(key, "is missing"), f"{where}.{key}")
    elif isinstance(old, list) and len(old) == len(new):
        for each, own in zip(old, new, strict=True):
            yield from lost(each, own, where)
    elif old != new:
        yield where


def test_one_without_a_format_number_opens_whole():
    record = opened(STORED)
    assert (record.work.phase, record.work.is_touched, record.work.stranded) == (Phase.INSTALL, True, "")
    assert "nvidia-open-580" in record.work.before.absent
    assert "nvidia-open-570" in record.work.after.absent
    assert list(lost(STORED, plain(record))) == [".work.phase"]
    assert opened(plain(record)) == record


@pytest.mark.parametrize("record", [DONE, INTERRUPTED])
def test_so_does_one_of_format_2(record):
    assert list(lost(record, plain(opened(record)))) == []


@pytest.mark.parametrize(
    ("record", "aim"),
    [
        (stored(), Aim(R580, carries_on=True)),
        (stored(phase="drain", previous=STORED["work"] | {"phase": "done"}), Aim(R580, carries_on=True)),
        (stored(**_FAILED), Aim(R570, carries_on=True)),
        (stored(None, **_FAILED), Aim(R580)),
        (stored(**_FAILED, baseline=STORED["work"]["baseline"] | {"broken": True}), Aim(R580)),
    ],
    ids=["in its install", "in its drain", "in its rollback", "after a failed rollback", "on its way to a broken set"],
)
def test_where_upgrade_takes_it(record, aim):
    assert aim_at(node(recorded=opened(record).work), R580) == aim


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        ({"format": 3}, "has format 3; this collection reads format 2"),
        ({"claim": None, "work": {"a": 1}}, "cannot be read"),
    ],
)
def test_one_that_cannot_be_read_is_named(record, complaint):
    with pytest.raises(RolloutError, match=complaint):
        opened(record)


@pytest.mark.slow
@pytest.mark.fleet
@pytest.mark.timeout(1500)
def test_nodes_that_were_left_half_way_are_finished_or_rolled_back(installed, collections):
    with started(installed, collections) as site:
        before = site.nodes[0].packages
        for each, record in zip(site.nodes, (STORED, INTERRUPTED, STORED, INTERRUPTED), strict=True):
            old, new = (record["work"][side]["files"] for side in ("before", "after"))
            half = " ".join(file for file in new if "firmware" in file or "gpucomp" in file)
            (each.hardware / "record").write_text(json.dumps(record))
            each(f"""mkdir -p /var/lib/cudafloor/packages; cp /hardware/record /var/lib/cudafloor/rollout.json
                cd /repositories/nvidia; cp {" ".join(old + new)} /var/lib/cudafloor/packages; dpkg --unpack {half}""")
        forward = site.run("upgrade", "--limit", "gpu1,gpu2", take_over=True)
        assert (forward.status, forward.report["totals"]) == (0, {"upgraded": 2})
        assert [each.loaded for each in site.nodes[:2]] == [R580] * 2
        back = site.run("rollback", "--limit", "gpu3,gpu4", take_over=True)
        assert (back.status, back.report["totals"]) == (0, {"rolled back": 2})
        assert [each.packages for each in site.nodes[2:]] == [before] * 2
