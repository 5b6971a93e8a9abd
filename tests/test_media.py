"""Audio and keys from phones that bend the rules, and from senders who are not the caller."""

import struct
import time

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from portero.codecs.audio import FRAME, FRAME_TIME, silence
from portero.ivr.lines.line import Hold
from portero.simulation.load.phone import EVENTS, Phone
from tests.lines import (
    BehindNat,
    Lines,
    OtherCodec,
    assert_audio_both_ways,
    seconds_of,
    talk,
    talk_until,
    tone,
)
from tests.support import needs_sip

pytestmark = needs_sip


@pytest.fixture(scope="module")
def lines():
    with Lines() as running:
        yield running


@pytest.mark.parametrize(("name", "kind"), [("pcma", 8), ("gsm", 3), ("g722", 9), ("g729", 18)])
def test_each_codec_carries_audio_both_ways(lines, name, kind):
    with lines.call(OtherCodec(name, kind, lines.address)) as (phone, call):
        assert_audio_both_ways(phone, call, pitch=600)


def test_a_phone_behind_nat_is_answered_where_its_media_comes_from(lines):
    with lines.call(BehindNat(lines.address)) as (phone, call):
        assert_audio_both_ways(phone, call)


def test_late_packets_cost_no_audio(lines):
    sent = np.random.default_rng(0).choice(np.float32([-0.2, 0.2]), (300, FRAME))
    with lines.call() as (phone, call):
        start = time.monotonic()
        for index, frame in enumerate(sent):
            due = start + index * FRAME_TIME + 0.12 * (index % 100 == 50)
            time.sleep(max(due - time.monotonic(), 0))
            phone.speak(frame)
        talk_until(phone, lambda _: seconds_of(1000, call.audio) > 0.1, 1000)
    windows = sliding_window_view(call.audio, FRAME)
    likeness = np.array([np.max(windows @ frame) / (frame @ frame) for frame in sent])
    assert np.mean(likeness > 0.7) > 0.99


def end_packets_alone(phone, key):
    phone.press(key, first=2)


def from_a_new_stream_that_is_a_little_behind(phone, key):
    phone.ssrc, phone.sequence = phone.ssrc + 1, phone.sequence - 40
    phone.press(key)


def with_each_packet_restamped(phone, key):
    for index, (end, frames) in enumerate([(0, 1), (0, 2), (0x80, 3), (0x80, 3), (0x80, 3)]):
        event = struct.pack("!BBH", "0123456789*#".index(key), end, frames * FRAME)
        phone.send(EVENTS, phone.stamp + (0, 1, 5, 6, 7)[index] * FRAME, event)


def by_info(content_type, body, names):
    def press(phone, key):
        text = body.format(names.get(key, key))
        assert phone.ask("INFO", text, f"Content-Type: {content_type}\r\n").status_code == 200

    return press


@pytest.mark.parametrize(
    "press",
    [
        Phone.press,
        end_packets_alone,
        from_a_new_stream_that_is_a_little_behind,
        with_each_packet_restamped,
        by_info("application/dtmf-relay", "Signal={}\r\nDuration=100\r\n", {}),
        by_info("application/dtmf-relay", "Signal= {}\r\n", {"*": 10, "#": 11}),
        by_info("application/dtmf", "{}", {"*": 10}),
    ],
)
def test_each_key_counts_once_however_it_is_sent(lines, press):
    with lines.call() as (phone, call):
        for key in "1007*#":
            talk(phone, silence(0.16))
            press(phone, key)
        talk_until(phone, lambda _: "#" in call.keys)
        talk(phone, silence(0.2))
    assert call.keys == "1007*#"


def test_a_key_that_comes_before_the_ack_is_kept(lines):
    class KeysFirst(Phone):
        def request(self, method, *more):
            if method == "ACK":
                invite = self._cseq
                by_info("application/dtmf", "{}", {})(self, "1")
                self._cseq = invite
            sent = super().request(method, *more)
            self._cseq += method == "ACK"
            return sent

    with lines.call(KeysFirst(lines.address)) as (phone, call):
        phone.press("2")
        talk_until(phone, lambda _: "2" in call.keys)
    assert call.keys == "12"


def test_keys_that_are_sent_all_at_once_each_count(lines):
    with lines.call() as (phone, call):
        assert_audio_both_ways(phone, call)
        for key in "10001#":
            phone.press(key)
        talk_until(phone, lambda _: "#" in call.keys)
    assert call.keys == "10001#"


@pytest.mark.parametrize("kind", [Phone, BehindNat])
def test_a_call_is_held_and_resumed_on_another_port(lines, kind):
    with lines.call(kind(lines.address)) as (phone, call):
        talk(phone, silence(0.3))
        assert phone.invite(phone.offer("sendonly")) == 200
        talk_until(phone, lambda _: call.holds)
        phone.move()
        assert phone.invite() == 200
        assert_audio_both_ways(phone, call)
    assert call.holds == [Hold.ON, Hold.OFF]


def test_media_from_the_announced_port_is_taken_after_some_from_another(lines):
    with lines.call() as (phone, call):
        announced = phone.rtp
        phone.move()
        talk(phone, silence(0.5))
        phone.rtp = announced
        assert_audio_both_ways(phone, call)
    assert not call.ending


@pytest.mark.parametrize("kind", [Phone, BehindNat])
def test_media_may_follow_a_new_offer_after_a_while(lines, kind):
    with lines.call(kind(lines.address)) as (phone, call):
        talk(phone, silence(0.3))
        old = phone.rtp
        phone.move()
        assert phone.invite() == 200
        new, phone.rtp = phone.rtp, old
        talk(phone, silence(1.5))
        phone.rtp = new
        assert_audio_both_ways(phone, call)
    assert not call.ending


@pytest.mark.parametrize("after_a_refresh", [False, True])
def test_an_intruder_presses_no_key_hears_nothing_and_ends_the_call(lines, after_a_refresh):
    with lines.call() as (phone, call):
        assert_audio_both_ways(phone, call)
        if after_a_refresh:
            assert phone.invite() == 200
        intruder = Phone(lines.address)
        intruder.far_media = phone.far_media
        for frame in np.split(tone(2000, 0.6), 30):
            intruder.speak(frame)
        intruder.press("2")
        talk_until(phone, lambda _: call.ending is not None)
    assert call.ending == "the media came from another address"
    assert not call.keys
    assert not seconds_of(2000, call.audio)
    assert not list(intruder.listen())
