import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudafloor.knowledge.requirement_grammar import HostValues, Truth, evaluate
from tests.support.cards import H100, RTX_4090, findings, verdict

FACTS = HostValues(cuda=(12, 2), driver=(535, 54, 3), arch=(8, 6), brand="nvidia")


@pytest.mark.parametrize(
    ("outcome", "expressions"),
    [
        (
            Truth.MET,
            ["", "  ,", "cuda>=12.2", "CUDA=12.2.0", "driver>535", "arch<8.9", "brand=NVIDIA", "brand!tesla"],
        ),
        (Truth.MET, ["cuda>=12.8 brand=nvidia,driver>=535,driver<536", "cuda>=12 nonsense", "cuda>=13,? arch>8"]),
        (
            Truth.UNMET,
            ["cuda>=12.10", "driver=535", "driver<=535", "cuda>=12,brand=tesla", "cuda>13 arch>9", "cuda>13,?"],
        ),
        (
            Truth.INVALID,
            ["cuda==12.2", "cuda=>12", "cuda", "cuda>=", ">=12", "gpu=1", "brand>a", "cuda>=12.x", "? cuda>1"],
        ),
    ],
)
def test_the_grammar(outcome, expressions):
    assert {expression: evaluate(expression, FACTS) for expression in expressions} == dict.fromkeys(
        expressions, outcome
    )


def test_a_missing_fact_decides_nothing():
    unbranded = FACTS._replace(brand=None)
    assert evaluate("cuda>=12.8 brand=tesla,driver>=535,driver<536", unbranded) is Truth.UNKNOWN
    assert evaluate("cuda>=12.8 brand=tesla,driver>=470,driver<471", unbranded) is Truth.UNMET


@given(st.text() | st.lists(st.sampled_from([*"<>=!, .", "cuda", "brand", "12", "9" * 5000, "\u0663"])).map("".join))
def test_any_text_has_an_outcome(expression):
    assert evaluate(expression, FACTS) in (Truth.MET, Truth.UNMET, Truth.INVALID)


@pytest.mark.parametrize(("enforced", "severity"), [(True, "fatal"), (False, "risk"), (None, "risk")])
def test_it_is_fatal_only_where_enforced(enforced, severity):
    require = {"expressions": ["cuda>=12.0", "cuda>=12.8"], "enforced": enforced}
    assert findings(verdict("555.42.02", cuda="12.8", require=require)) == {"require_unmet": severity}


def test_it_must_hold_for_every_gpu_given_and_holds_for_a_bare_branch():
    host = {"driver": "550", "gpus": [H100, RTX_4090]}
    require = {"expressions": ["cuda>=12.8 brand=nvidia,driver>=550,driver<551"], "enforced": True}
    assert [verdict(host, cuda="12.8", require=require, gpus=gpus).status for gpus in ([0], [0, 1])] == ["ok", "fails"]
