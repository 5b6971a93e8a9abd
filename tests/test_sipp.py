"""SIPp sends keys and speech as phones in the field do. The calls run side by side."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from portero.codecs import tones
from portero.codecs.audio import frames, silence
from portero.languages.language import language
from portero.simulation.voices import Splicer
from tests.callers import PIN, accounts, enrol_at_home
from tests.sipp import CapturingPhone, Scenario
from tests.support import Serving, eventually, needs_sip

pytestmark = [needs_sip, pytest.mark.usefixtures("neural")]

# SIPp cannot repeat digits that it has not heard.
PIN_ALONE = {"PORTERO_DIALOGUE__RANDOM_DIGITS": "in-doubt"}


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


def getting_in(scenario, phone, keys, path):
    """The accounts have a double zero, so two presses of one key must count as two."""
    phone.say(silence(1))
    phone.key(keys)
    phone.say(silence(3))
    phone.say(Splicer(language("en"), Path(), seed=5)(PIN, "alto"))
    phone.say(silence(3))
    return scenario.play(phone.save(path), phone.now)


def who_gets_in(scenarios, folder):
    repository = enrol_at_home(accounts(len(scenarios)))
    with Serving(**PIN_ALONE) as server, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: each.run(server.address, folder), scenarios))
    trails = [repository.trail(str(1001 + n)) for n in range(len(scenarios))]
    return [any(entry.event == "granted" for entry in trail) for trail in trails]


@pytest.mark.parametrize(
    "phones",
    [
        (CapturingPhone, LosesFirstKeyPacket, Tones, TonesAndEvents),
        (Packets10, Packets30, Packets40, NothingInSilence),
    ],
    ids=["keys", "packets"],
)
def test_each_kind_of_phone_gets_in(phones, tmp_path):
    scenarios = [
        getting_in(Scenario(), kind(), f"1{1001 + n}#", tmp_path / f"{n}.pcap")
        for n, kind in enumerate(phones)
    ]
    assert who_gets_in(scenarios, tmp_path) == [True] * 4


def test_keys_by_info_a_late_ack_nat_and_a_long_hold_that_ends_on_another_port(tmp_path):
    held = Scenario().pause(1).offer("sendonly").pause(40).offer(moved=1000)
    scenarios = [
        getting_in(
            Scenario().pause(1).info("11001#"), CapturingPhone(), "", tmp_path / "info.pcap"
        ),
        getting_in(Scenario(late=0.4), CapturingPhone(), "11002#", tmp_path / "late.pcap"),
        getting_in(held, CapturingPhone(), "11003#", tmp_path / "held.pcap"),
        getting_in(
            Scenario(address="127.0.0.9"), CapturingPhone(), "11004#", tmp_path / "nat.pcap"
        ),
    ]
    assert who_gets_in(scenarios, tmp_path) == [True] * 4


def test_sipps_own_key_press_with_three_end_packets_is_one_digit(corpus, tmp_path):
    scenario = Scenario().pause(1.5).play(corpus / "formats/sipp/dtmf_2833_1.pcap", 6)
    with Serving("--log-level", "debug") as server:
        scenario.run(server.address, tmp_path)
        eventually(lambda: server.said("incomplete"))
    assert server.said("Keyed") == server.said("menu: Keyed") == 1
