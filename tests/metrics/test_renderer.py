import datetime
import pickle
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from cudafloor import dump_card, judge
from cudafloor.card.document import facts_of, judged_card, unjudged_card
from cudafloor.facts.node import NodeFacts
from cudafloor.facts.versions import CudaVersion
from cudafloor.facts.workload import Bundle
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.metrics import assessment, renderer
from cudafloor.metrics.renderer import Renderer
from cudafloor.verdict import driver_change
from tests.support import strategies
from tests.support.cards import TODAY, facts
from tests.support.exporter import Metrics

TABLES = builtin_tables()
FEWER_BRANCHES = replace(TABLES, branches=TABLES.branches[:-1])
LATER = datetime.date(2029, 1, 1)
OLD = {"name": "old", "cuda": "12.8"}
NEW = {"name": "new", "cuda": "13.0"}

edits = st.fixed_dictionaries(
    {},
    optional={
        "name": st.sampled_from(["a", "b", "\n", "\\n"]),
        "pod": st.sampled_from(["p-0", "p-1"]),
        "image": st.sampled_from(["app:1", "app:2"]),
        "bundle": st.sampled_from(["12", "12.0", "13.0"]).map(lambda cuda: Bundle(cuda=CudaVersion(cuda))),
        "gpu_access": st.booleans(),
        "running": st.booleans(),
        "recent_failures": st.integers(0, 3),
        "last_failure": st.sampled_from([1.0, 2.0]),
        "limit": st.just("entries"),
    },
)


def copied(value):
    return pickle.loads(pickle.dumps(value))


def metrics(rendering):
    return Metrics(b"".join(rendering.families).decode())


def next_card(draw, current, others):
    """Mostly a small change, since a wholly new card would find nothing in the caches."""
    workloads = list(current.workloads or ())
    change = draw(st.sampled_from(["start", "start", "edit", "edit", "end", "reorder", "copy", "host", "all", "none"]))
    known = workloads + [workload for other in others for workload in other.workloads or ()]
    if change == "start" and known:
        workloads.append(replace(draw(st.sampled_from(known)), **draw(edits)))
    elif change == "edit" and workloads:
        position = draw(st.integers(0, len(workloads) - 1))
        workloads[position] = replace(workloads[position], **draw(edits))
    elif change == "end":
        workloads = workloads[1:]
    elif change == "reorder":
        workloads.reverse()
    elif change == "copy":
        return copied(current)
    elif change == "host":
        return replace(current, host=draw(st.sampled_from(others)).host)
    elif change == "all":
        return draw(st.sampled_from(others))
    return replace(current, workloads=tuple(workloads))


@settings(max_examples=100)
@given(st.lists(strategies.cards.map(facts_of), min_size=1, max_size=3), st.data())
@pytest.mark.slow
def test_any_sequence_of_cards_gives_the_bytes_of_a_fresh_rendering(cards, data):
    kept, current = Renderer(), cards[0]
    for _ in range(10):
        current = next_card(data.draw, current, cards)
        tables, today = data.draw(st.sampled_from([(TABLES, TODAY)] * 8 + [(TABLES, LATER), (FEWER_BRANCHES, TODAY)]))
        limits = data.draw(st.sampled_from([(), (), ("workloads",)]))
        rendering = kept.render(current, tables, today, limits)
        assert rendering.families == Renderer().render(current, tables, today, limits).families
        assert dump_card(judged_card(rendering.node)) == dump_card(judge(unjudged_card(current), tables, today))


@pytest.fixture
def work(monkeypatch):
    """The CUDA of each workload that is judged, on any driver, and the name of each that is written out."""
    done = {"judged": set(), "written": set()}

    def watch(module, function, kind, describe):
        real = getattr(module, function)

        def watched(workload, *rest):
            done[kind].add(describe(workload))
            return real(workload, *rest)

        monkeypatch.setattr(module, function, watched)

    watch(assessment, "judge_workload", "judged", lambda workload: str(workload.bundle.cuda))
    watch(driver_change, "judge_workload", "judged", lambda workload: str(workload.bundle.cuda))
    watch(renderer, "workload_series", "written", lambda workload: workload.name)
    return done


@pytest.fixture
def kept(work):
    """A renderer that has seen OLD on R580."""
    kept = Renderer()
    kept.render(facts("580", OLD), TABLES, TODAY)
    for done in work.values():
        done.clear()
    return kept


def test_an_unchanged_workload_is_not_judged_or_written_again(kept, work):
    kept.render(facts("580", NEW, OLD), TABLES, TODAY)
    assert work == {"judged": {"13.0"}, "written": {"new"}}


def test_a_replica_is_written_without_being_judged(kept, work):
    kept.render(facts("580", OLD, OLD | {"name": "twin", "image": "other:1"}), TABLES, TODAY)
    assert work == {"judged": set(), "written": {"twin"}}


@pytest.mark.parametrize(
    ("driver", "tables", "today"), [("570", TABLES, TODAY), ("580", FEWER_BRANCHES, TODAY), ("580", TABLES, LATER)]
)
def test_another_host_table_or_date_has_everything_judged_again(kept, work, driver, tables, today):
    kept.render(facts(driver, OLD), tables, today)
    assert work == {"judged": {"12.8"}, "written": {"old"}}


def test_an_unchanged_card_gives_the_very_same_rendering(kept):
    assert kept.render(facts("580", OLD), TABLES, TODAY) is kept.render(facts("580", OLD), TABLES, TODAY)


def test_nothing_is_kept_of_a_workload_that_has_gone(monkeypatch):
    made = weakref.WeakSet()
    real = assessment.Assessor.assess

    def watched(assessor, workload):
        result = real(assessor, workload)
        made.add(result)
        return result

    monkeypatch.setattr(assessment.Assessor, "assess", watched)
    kept = Renderer()
    kept.render(facts("580", OLD, NEW), TABLES, TODAY)
    kept.render(facts("580", NEW), TABLES, TODAY)
    assert [each.verdict.required_branch for each in made] == [580]


def test_equal_versions_keep_their_own_spelling():
    kept = Renderer()
    for driver, cuda in [("580.65.06", "12"), ("580.65.06", "12.0"), ("580.65.6", "12.0")]:
        served = metrics(kept.render(facts(driver, {"cuda": cuda}), TABLES, TODAY))
        assert served.labels("driver_info")["version"] == driver
        assert served.labels("workload_info")["cuda"] == cuda


def test_names_that_print_alike_give_one_series():
    served = metrics(Renderer().render(facts("580", OLD | {"name": "\n"}, OLD | {"name": "\\n"}), TABLES, TODAY))
    assert len(served.find("workload_running")) == 1
    assert len(served.find("card_workload")) == 1
    assert served.value("card_host") == 1


def test_no_workloads_is_not_the_same_as_unknown_workloads():
    kept = Renderer()
    assert metrics(kept.render(NodeFacts(workloads=()), TABLES, TODAY)).find("branch_blockers")
    assert not metrics(kept.render(NodeFacts(workloads=None), TABLES, TODAY)).find("branch_blockers")
