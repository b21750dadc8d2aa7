"""Every input that once crashed a parser under atheris."""

import pytest

from tests.fuzz.targets import DATA, SAMPLES, TARGETS

FINDINGS = sorted((DATA / "fuzz").glob("*"))


@pytest.mark.parametrize("target", SAMPLES, ids=TARGETS)
def test_it_raises_nothing_unexpected(target):
    inputs = [*SAMPLES[target], *(p.read_bytes() for p in FINDINGS if p.name.startswith(f"{target.__name__}-"))]
    assert [target(data) for data in inputs] == [None] * len(inputs)
