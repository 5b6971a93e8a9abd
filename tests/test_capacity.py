from hypothesis import given
from hypothesis import strategies as st

from portero.ivr.sip.capacity import MOST_BEHIND, Capacity


@given(st.lists(st.floats(0, 0.3), max_size=1000), st.integers(0, MOST_BEHIND))
def test_a_host_that_keeps_up_takes_any_number_of_calls(delays, working):
    (capacity := Capacity()).note(delays + [5] * working, len(delays), 100)
    assert capacity.has_room


def test_after_falling_behind_it_takes_fewer_calls_and_then_slowly_more():
    capacity, calls = Capacity(), 20 * MOST_BEHIND

    def has_room(delays, now):
        capacity.note(delays, 0, now)
        return capacity.has_room

    assert has_room([0] * calls, 99)
    assert has_room([1] * calls, 99.1)
    assert not has_room([1] * calls, 100)
    assert not has_room([0] * (calls - 2), 101)
    assert has_room([0] * (calls // 2), 102)
    assert has_room([0] * calls, 100 + calls)


def test_callers_are_let_in_up_to_the_estimate_and_those_who_do_nothing_count_for_less():
    capacity = Capacity(50)
    for calls, under_way, has_room in (
        (49, 49, True),
        (50, 50, False),
        (100, 0, True),
        (70, 40, False),
    ):
        capacity.note([0] * calls, under_way, 100)
        assert capacity.has_room == has_room
