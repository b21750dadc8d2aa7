import pytest

from cudafloor.knowledge.gap_causes import GapCause
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.templates import Words


@pytest.mark.parametrize(
    ("template", "values", "text"),
    [
        ("a[ {x}].", {"x": 1}, "a 1."),
        ("a[ {x}].", {"x": None}, "a."),
        ("[{x}|{y}|none]", {"y": 0}, "0"),
        ("[{would}would run|runs]", {"would": True}, "would run"),
        ("[{would}would run|runs]", {"would": False}, "runs"),
        ("[a[ {y}] {x}|b]", {"x": 1}, "a 1"),
        ("{x}", {"x": (1, 2, 3)}, "1, 2 and 3"),
        ("{x}", {"x": tuple(range(9))}, "0, 1, 2 and 6 more"),
        ("{x: or }", {"x": (1, 2)}, "1 or 2"),
        ("<{x}>", {"x": ""}, "<>"),
        ("{x}", {"x": "[{y}|z]"}, "[{y}|z]"),
    ],
)
def test_a_template_is_filled(template, values, text):
    assert Words(template, "").filled(values).message == text


class Anything:
    """Stands for every value, and for the mapping of them all."""

    def __getattr__(self, name):
        return self

    def __getitem__(self, name):
        return self

    def get(self, name):
        return self

    def __str__(self):
        return "x"


@pytest.mark.parametrize("entry", [*Reason, *GapCause], ids=str)
def test_every_wording_in_the_catalogues_can_be_filled(entry):
    words = entry.row.words
    for each in [words] if isinstance(words, Words) else words.values():
        for text in each.filled(Anything()):
            assert text
            assert not set(text) & set("[]{}|")
