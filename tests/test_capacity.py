"""What a host does when its calls fall behind, or never end."""

import socket
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portero import ipc
from portero.auth.call_info import CallInfo
from portero.codecs.audio import FRAME, FRAME_TIME, silence, to_pcm
from portero.ivr.call import run_call
from portero.ivr.lines.line import Hold, Key
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.wire import Kind
from portero.ivr.timing import EVEN_PAUSE
from portero.server.admission import Admission
from portero.simulation.audio import AudioRunner
from tests.callers import OWNER, play, runner


@pytest.mark.parametrize(("processes", "most"), [(1, 4), (2, 4), (16, 32)])
def test_a_host_takes_no_call_while_too_many_are_behind_nor_just_after(processes, most):
    now = 0
    admission = Admission(processes, lambda: now)
    admission.note(most)
    assert admission.has_room()
    admission.note(most + 1)
    now = 1.9
    admission.note(0)
    assert not admission.has_room()
    now = 2.1
    assert admission.has_room()


@pytest.mark.parametrize(("waiting", "kept"), [(5, 5), (100, 0)])
def test_a_late_call_drops_the_audio_that_has_waited_and_keeps_the_keys(waiting, kept):
    ours, workers = socket.socketpair()
    with SipLine(ours) as line, workers:
        ipc.send(workers, Kind.AUDIO, to_pcm(silence(waiting * FRAME_TIME)))
        ipc.send(workers, Kind.KEY, b"7")
        line.catch_up()
        *audio, last = [line.receive() for _ in range(kept + 1)]
    assert last == Key("7")
    assert all(len(frame) == FRAME for frame in audio)


@given(st.lists(st.tuples(st.integers(0, 255), st.binary())), st.integers(1, 40))
def test_messages_come_out_whole_however_the_stream_is_cut(messages, size):
    stream, buffer, found = b"".join(ipc.packed(*each) for each in messages), bytearray(), []
    for at in range(0, len(stream), size):
        buffer += stream[at : at + size]
        found += [each[:2] for each in ipc.unpacked(buffer)]
    assert (found, buffer) == (messages, b"")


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


def test_a_live_call_waits_by_the_wall_wherever_an_account_is_checked(monkeypatch):
    """Frames that have queued up would let it run through a pause at once."""
    slept = []
    clock = SimpleNamespace(monotonic=lambda: 1000 + sum(slept), sleep=slept.append)
    monkeypatch.setattr("portero.ivr.call.time", clock)
    monkeypatch.setattr("portero.simulation.runner.run_call", partial(run_call, real_time=True))
    with runner() as site:
        play(site, "press: 1, press: 1002#, say: 111111, repeat, hang up", "denied")
    # After the PIN, after five digits and after five more.
    assert [each for each in slept if each > 0.001] == [pytest.approx(EVEN_PAUSE)] * 3
