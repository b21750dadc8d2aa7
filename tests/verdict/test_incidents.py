"""Public bug reports as cards. They are model-labelled from the reports that each names in `source`."""

import json
from pathlib import Path

import pytest

from cudafloor import judge, parse_card

INCIDENTS = list(map(json.loads, (Path(__file__).parents[1] / "data/incidents.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("incident", INCIDENTS, ids=lambda incident: incident["id"])
def test_the_verdict_is_what_the_reporter_saw(incident):
    card = judge(parse_card(json.dumps(incident["card"])))
    assert card.status in incident["expect"]["status"]
    reasons = {finding.reason for part in (card.host, *card.workloads) for finding in part.findings}
    assert incident["expect"].get("reason") in {None, *reasons}
