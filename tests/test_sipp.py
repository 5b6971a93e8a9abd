"""SIPp sends keys and speech as phones in the field do. The calls run side by side."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from portero.codecs import tones
from portero.codecs.audio import frames, silence
from portero.languages.language import language
from portero.simulation.voices import Splicer
from tests.callers import PIN
from tests.lines import Lines
from tests.sipp import CapturingPhone, Scenario
from tests.support import eventually, needs_sip, program

pytestmark = needs_sip

KEYS = "1001#"  # two presses of one key must count as two


class LosesFirstKeyPacket(CapturingPhone):
    def press(self, key):
        super().press(key, first=1)


class Tones(CapturingPhone):
    sounding = ()

    def press(self, key):
        self.sounding = list(frames(tones.tone(key, 0.16)))

    def speak(self, audio):
        super().speak(self.sounding.pop(0) if self.sounding else audio)


class TonesAndEvents(Tones):
    def press(self, key):
        Tones.press(self, key)
        CapturingPhone.press(self, key)


class Packets30(CapturingPhone):
    size, waiting = 240, silence(0)

    def speak(self, audio):
        self.waiting = np.concatenate([self.waiting, audio])
        while len(self.waiting) >= self.size:
            packet, self.waiting = np.split(self.waiting, [self.size])
            super().speak(packet)


class Packets10(Packets30):
    size = 80


class Packets40(Packets30):
    size = 320


class NothingInSilence(CapturingPhone):
    def speak(self, audio):
        if audio.any():
            super().speak(audio)
        else:
            self.stamp += len(audio)


def keying_and_speaking(scenario, phone, path, keys=KEYS):
    phone.speak(silence(0.02) + 1e-4)  # SIPp sends the first packet at once
    phone.say(silence(1))
    phone.key(keys)
    phone.say(Splicer(language("en"), Path(), seed=5)(PIN, "alto"))
    phone.say(silence(1))
    return scenario.play(phone.save(path), phone.now)


def understood(scenarios, folder, engines):
    """The keys and the number that came from each, with Kamailio in front."""
    program("sipp")
    with Lines(kamailio=True) as lines, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: each.run(lines.address, folder), scenarios))
        calls = [lines.answered() for _ in scenarios]
        eventually(lambda: all(call.ending is not None for call in calls))
    recogniser, grammar = engines.recogniser, language("en").grammar
    said = [
        recogniser.read(recogniser.posteriors(call.audio, "en"), grammar, len(PIN))
        for call in calls
    ]
    return [
        (call.keys, *(reading.digits for reading in each.readings[:1]))
        for call, each in zip(calls, said, strict=True)
    ]


@pytest.mark.parametrize(
    "phones",
    [
        (CapturingPhone, LosesFirstKeyPacket, Tones, TonesAndEvents),
        (Packets10, Packets30, Packets40, NothingInSilence),
    ],
    ids=["keys", "packets"],
)
def test_each_kind_of_phone_is_understood(phones, tmp_path, engines):
    scenarios = [
        keying_and_speaking(Scenario(), kind(), tmp_path / f"{kind.__name__}.pcap")
        for kind in phones
    ]
    assert understood(scenarios, tmp_path, engines) == [(KEYS, PIN)] * 4


def test_keys_by_info_a_late_ack_nat_and_a_long_hold_that_ends_on_another_port(tmp_path, engines):
    held = Scenario().pause(1).offer("sendonly").pause(20).offer(moved=1000)
    scenarios = [
        keying_and_speaking(Scenario().info(KEYS), CapturingPhone(), tmp_path / "info.pcap", ""),
        keying_and_speaking(Scenario(late=0.4), CapturingPhone(), tmp_path / "late.pcap"),
        keying_and_speaking(held, CapturingPhone(), tmp_path / "held.pcap"),
        keying_and_speaking(Scenario(address="127.0.0.9"), CapturingPhone(), tmp_path / "nat.pcap"),
    ]
    assert understood(scenarios, tmp_path, engines) == [(KEYS, PIN)] * 4


def test_sipps_own_key_press_with_three_end_packets_is_one_digit(corpus, tmp_path):
    scenario = Scenario().pause(0.2).play(corpus / "formats/sipp/dtmf_2833_1.pcap", 1)
    with Lines() as lines:
        scenario.run(lines.address, tmp_path)
        call = lines.answered()
        eventually(lambda: call.ending is not None)
    assert call.keys == "1"
