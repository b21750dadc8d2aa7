import hashlib
from pathlib import Path

import pytest
from hypothesis import given
from msgspec.structs import replace

from cudafloor import judge, load_card, with_driver
from cudafloor.card.document import unjudged_card
from cudafloor.knowledge.gap_causes import GapCause
from cudafloor.metrics.stored_card import Contents, Incomplete, StoredHost, StoredWorkload
from tests.support import strategies
from tests.support.cards import H100, TODAY, V100, card, exposition, gaps
from tests.support.exporter import Metrics

DATA = Path(__file__).parents[1] / "data"
NOISE = "".join(hashlib.sha256(bytes([n])).hexdigest() for n in range(60))
LARGE = card("580", {"name": "a", "cuda": "12.4", "require": {"expressions": [NOISE]}})


DOUBTS = {str(cause) for cause in GapCause if cause.row.always_counts} - {"crashed"}


def read_back(text):
    metrics, contents = Metrics(text), Contents()
    for chunk in metrics.find("card_chunk"):
        contents.add(chunk.labels)
    (host,) = metrics.find("card_host")
    running = {StoredWorkload.read(s.labels): s.value > 0 for s in metrics.find("card_workload")}
    return unjudged_card(contents.card(StoredHost.read(host.labels, host.value), running))


def verdicts(written):
    """A crash with no known cause is not stored, since it must not affect a plan."""
    judged = judge(written, today=TODAY)
    workloads = [w for w in judged.workloads or () if w.is_of_interest]
    each = [
        (str(w.floor), w.running, sorted({(f.reason, f.severity) for f in w.findings}), sorted(gaps(w) & DOUBTS))
        for w in workloads
    ]
    return judged.host.status, judged.host.findings, judged.workloads is None, sorted(each)


@given(strategies.cards, strategies.drivers)
def test_a_card_read_back_is_judged_the_same_on_any_driver(written, driver):
    rebuilt = read_back(exposition(written))
    assert verdicts(rebuilt) == verdicts(written)
    assert verdicts(with_driver(rebuilt, driver)) == verdicts(with_driver(written, driver))
    assert read_back(exposition(rebuilt)) == rebuilt


def test_format_1_as_an_earlier_exporter_wrote_it_is_still_read():
    rebuilt = read_back((DATA / "node-format-1.prom").read_text())
    assert verdicts(rebuilt) == verdicts(load_card(DATA / "node.json"))
    assert [(w.runtime, w.name, w.image, w.running) for w in rebuilt.workloads] == [
        ("docker", "serve", None, True),
        ("kubernetes", "ml/trainer-0/main", "trainer:v7", False),
        ("slurm", "4711", None, True),
    ]


def test_a_bundle_is_stored_once_whatever_its_names_gpus_and_number_of_failures():
    def hashes(node):
        gpus = [H100 | {"uuid": f"GPU-{node}{n}", "pci_bus_id": f"{node}:{n}"} for n in range(8)]
        pods = [{"name": f"{node}{n}", "cuda": "13.0", "gpus": [n], "recent_failures": n + 2} for n in range(8)]
        chunks = Metrics(exposition(card({"driver": "580", "gpus": gpus}, *pods))).find("card_chunk")
        return [chunk.labels["card_hash"] for chunk in chunks]

    assert len(hashes("a")) == 2
    assert hashes("a") == hashes("b")


def test_a_workload_keeps_to_the_gpu_that_it_was_given():
    gpus = [H100 | {"uuid": "GPU-a"}, V100 | {"uuid": "GPU-b"}]
    written = card({"driver": "580", "gpus": gpus}, *({"name": n, "cuda": "13.0", "gpus": [f"GPU-{n}"]} for n in "ab"))
    assert [w.status for w in judge(read_back(exposition(written))).workloads] == ["ok", "fails"]


def test_a_long_value_goes_in_chunks_under_1000_bytes():
    chunks = Metrics(exposition(LARGE)).find("card_chunk")
    assert len(chunks) > 3
    assert max(len(value) for chunk in chunks for value in chunk.labels.values()) < 1000
    assert read_back(exposition(LARGE)).workloads == (replace(LARGE.workloads[0], runtime="other"),)


def test_without_any_one_series_it_is_not_a_card():
    lines = exposition(LARGE).splitlines(keepends=True)
    parts = [line for line in lines if line.startswith(("cudafloor_card_chunk", "cudafloor_card_workload"))]
    assert parts
    for part in parts:
        with pytest.raises(Incomplete):
            read_back("".join(line for line in lines if line != part))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [('card_data="p', 'card_data="q', "is missing"), ('card_format="2"', 'card_format="3"', "format '3'")],
)
def test_a_changed_chunk_or_a_newer_format_is_not_a_card(old, new, complaint):
    with pytest.raises(Incomplete, match=complaint):
        read_back(exposition(LARGE).replace(old, new))
