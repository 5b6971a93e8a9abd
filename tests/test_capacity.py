from multiprocessing import Pipe

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portero.auth.call_info import CallInfo
from portero.codecs.audio import FRAME, FRAME_TIME, silence, to_pcm
from portero.ivr.call import run_call
from portero.ivr.lines.line import Hold, Key
from portero.ivr.lines.sip import wire
from portero.ivr.lines.sip.capacity import MOST_BEHIND, Capacity
from portero.ivr.lines.sip.processors import Processors
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.wire import Kind
from portero.simulation.audio import AudioRunner
from tests.callers import OWNER, runner


@given(st.lists(st.floats(0, 0.3), max_size=1000), st.integers(0, MOST_BEHIND))
def test_a_host_that_keeps_up_takes_any_number_of_calls(delays, working):
    (capacity := Capacity()).note(delays + [5] * working, [99] * len(delays), 100)
    assert capacity.has_room


def test_after_falling_behind_it_takes_fewer_calls_and_then_slowly_more():
    capacity, calls = Capacity(), 20 * MOST_BEHIND

    def has_room(delays, now):
        capacity.note(delays, [], now)
        return capacity.has_room

    assert has_room([0] * calls, 99)
    assert has_room([1] * calls, 99.1)
    assert not has_room([1] * calls, 100)
    assert not has_room([0] * (calls - 2), 101)
    assert has_room([0] * (calls // 2), 102)
    assert has_room([0] * calls, 100 + calls)


@pytest.mark.parametrize(
    ("idle", "long_on", "just_begun", "has_room"),
    [
        (0, 49, 0, True),
        (0, 50, 0, False),
        (100, 0, 0, True),
        (30, 40, 0, False),
        (0, 30, 10, True),
        (0, 0, 25, False),
        (20, 0, 15, False),
    ],
)
def test_callers_are_let_in_up_to_the_estimate_and_not_all_at_once(
    idle, long_on, just_begun, has_room
):
    capacity, begun = Capacity(lambda: 50), [70] * long_on + [99] * just_begun
    capacity.note([0] * (idle + len(begun)), begun, 100)
    assert capacity.has_room == has_room


@pytest.mark.parametrize(("waiting", "kept"), [(5, 5), (100, 0)])
def test_a_late_call_drops_the_audio_that_has_waited_and_keeps_the_keys(waiting, kept):
    ours, workers = Pipe()
    line = SipLine(ours)
    wire.send(workers, Kind.RING, 1, b"{}")
    wire.send(workers, Kind.AUDIO, 1, to_pcm(silence(waiting * FRAME_TIME)))
    wire.send(workers, Kind.KEY, 1, b"7")
    line.answer()
    line.catch_up()
    *audio, last = [line.receive() for _ in range(kept + 1)]
    assert last == Key("7")
    assert all(len(frame) == FRAME for frame in audio)


def test_slower_engines_mean_fewer_calls_and_a_host_always_takes_some():
    quick, slow = Processors(lambda: None), Processors(lambda: sum(range(3_000_000)))
    assert 0 < slow.calls() <= slow.most_calls < quick.most_calls


def test_a_call_that_is_left_on_hold_frees_its_line_after_ten_minutes(engines):
    class OnHold:
        frames = -1

        def receive(self):
            self.frames += 1
            return silence(FRAME_TIME) if self.frames else Hold.ON

        def play(self, audio):
            pass

        def stop_playback(self):
            pass

    with runner(OWNER, AudioRunner) as site:
        result = run_call(site.services, CallInfo("id", "en"), site.media.turns(line := OnHold()))
    assert result.outcome == "incomplete"
    assert round(line.frames * FRAME_TIME) == 600
