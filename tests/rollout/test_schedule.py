import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudafloor.rollout.routes import Step
from cudafloor.rollout.schedule import admit, line_up, obstacle, take_turn
from cudafloor.rollout.state.run_record import NodeOutcome, Place
from tests.rollout.records import run


def lined_up(limit=9, batch_size=9, window_end=None, **places):
    schedule = run(places=places, limit=limit, batch_size=batch_size, window_end=window_end)
    line_up(schedule)
    return schedule


def is_working(place):
    return place.is_active and place.has_turn


def working(schedule, now=1):
    """After each waiting node has asked for its turn."""
    for name in schedule.queue:
        if schedule.places[name].is_waiting:
            admit(schedule, name, now)
    return "".join(name for name in schedule.queue if is_working(schedule.places[name]))


def finish(schedule, name):
    schedule.end(name, NodeOutcome.UPGRADED)
    schedule.proven.add(schedule.places[name].target)


def test_a_canary_and_then_the_next_node_whenever_a_place_is_free():
    schedule = lined_up(batch_size=2, **{name: Place() for name in "abcde"})
    assert working(schedule) == "a"
    finish(schedule, "a")
    assert working(schedule) == "bc"
    finish(schedule, "c")
    assert working(schedule) == "bd"
    finish(schedule, "b")
    assert working(schedule) == "de"


def test_each_target_has_a_canary_of_its_own():
    schedule = lined_up(**{name: Place(target) for name, target in zip("abcde", "xxxyy", strict=True)})
    assert working(schedule) == "a"
    finish(schedule, "a")
    assert (working(schedule), schedule.places["d"].is_canary) == ("d", True)
    finish(schedule, "d")
    assert working(schedule) == "bce"


def test_a_request_to_stop_lets_the_batch_finish_and_nothing_else_begin():
    schedule = lined_up(a=Place(), b=Place(drains_ahead=True), c=Place(), d=Place())
    assert working(schedule) == "a"
    schedule.stop_request = "ann asked it to stop"
    assert obstacle(schedule, "a", 1) is None
    assert obstacle(schedule, "b", 1) is not None
    finish(schedule, "a")
    assert working(schedule) == ""
    assert schedule.named(NodeOutcome.NOT_STARTED) == ["c", "d"]


def test_a_deferred_canary_hands_its_part_on():
    schedule = lined_up(a=Place(), b=Place(), c=Place())
    working(schedule)
    schedule.end("a", NodeOutcome.DEFERRED)
    assert (working(schedule), schedule.places["b"].is_canary) == ("b", True)


def test_the_order_is_unfinished_canary_broken_and_the_rest():
    broken, resumed = {"broken": True, "unavailable": True}, {"resumed": True, "unavailable": True}
    assert lined_up(a=Place(), b=Place(**broken), c=Place(chosen=True), d=Place(**resumed)).queue == list("dcba")
    assert lined_up(limit=1, a=Place(), b=Place(**broken)).queue == list("ba")


def test_a_chosen_canary_is_waited_for_although_another_node_is_empty():
    schedule = lined_up(a=Place(drains_ahead=True), b=Place(drains_ahead=True, chosen=True))
    assert working(schedule) == ""
    assert [take_turn(schedule, name, 1) for name in "ab"] == [False, True]


def test_no_node_begins_that_would_outlast_the_window():
    schedule = lined_up(window_end=100, a=Place(), b=Place())
    assert working(schedule, now=10) == "a"
    finish(schedule, "a")
    schedule.longest_change = 50
    assert (working(schedule, now=60), schedule.places["b"].outcome) == ("", NodeOutcome.DEFERRED)


def test_a_node_that_is_not_heard_of_stops_the_rollout():
    schedule = lined_up(a=Place(), b=Place())
    working(schedule)
    schedule.places["a"].route, schedule.places["a"].deadline = [Step.VALIDATE_TASKS], 50
    working(schedule, now=200)
    assert (schedule.stopped, schedule.places["b"].outcome) == ("nothing has been heard of a", NodeOutcome.NOT_STARTED)


@pytest.mark.parametrize("outcome", [NodeOutcome.SKIPPED, NodeOutcome.STRANDED])
def test_nodes_that_are_left_out_use_up_the_limit(outcome):
    schedule = run(places={"a": Place(), "b": Place()})
    schedule.end("a", outcome)
    line_up(schedule)
    assert (working(schedule), schedule.places["b"].outcome) == ("", NodeOutcome.NOT_STARTED)


@given(
    st.lists(st.builds(Place, unavailable=st.booleans(), drains_ahead=st.booleans(), chosen=st.booleans()), max_size=8),
    st.integers(1, 4),
    st.integers(1, 4),
    st.randoms(use_true_random=False),
)
def test_in_any_order_of_events_the_limits_hold_and_the_rollout_ends(places, limit, batch_size, random):
    schedule = lined_up(limit, batch_size, **{str(index): place for index, place in enumerate(places)})
    out_already = sum(place.unavailable for place in places)
    while pending := [name for name, place in schedule.places.items() if not place.outcome]:
        stages = [(place.started_at, place.has_turn, place.outcome) for place in places]
        for name in random.sample(pending, len(pending)):
            was_stopped = schedule.stopped
            if schedule.places[name].is_waiting:
                admit(schedule, name, 1)
                assert not (was_stopped and schedule.places[name].is_active)
            elif not schedule.places[name].has_turn:
                take_turn(schedule, name, 1)
            elif random.random() < 0.2:
                schedule.stop("it failed")
                schedule.end(name, NodeOutcome.STRANDED)
            else:
                finish(schedule, name)
            assert sum(place.unavailable or place.is_active for place in places) <= max(limit, out_already)
            assert sum(is_working(place) for place in places) <= (batch_size if schedule.proven else 1)
        assert [(place.started_at, place.has_turn, place.outcome) for place in places] != stages


def test_nodes_that_an_earlier_run_only_drained_still_wait_for_the_canary_and_the_window():
    drained = {"resumed": True, "untouched": True, "unavailable": True}
    schedule = lined_up(batch_size=1, window_end=5, **{name: Place(**drained) for name in "abc"})
    assert working(schedule) == ""
    assert [take_turn(schedule, name, 1) for name in "abc"] == [True, False, False]
    assert obstacle(schedule, "b", 6)[0] is NodeOutcome.DEFERRED
