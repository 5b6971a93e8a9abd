import random
import socket
import struct

import dpkt
import numpy as np
import pytest
import soundfile

from portero.accounts.repository import AccountRepository
from portero.codecs import capture, files, tones
from portero.codecs.audio import RATE, frames, silence
from portero.codecs.catalogue import codec
from portero.config.settings import Settings
from portero.ivr.lines.line import Key
from portero.simulation.audio import AudioRunner
from portero.simulation.audio_caller import ScriptLine
from tests.browser import shown
from tests.callers import GET_IN, OWNER, PIN, audio_caller, enrol_at_home, ring, runner
from tests.support import Serving, eventually, needs_sip, portero

SPACED = " ".join(PIN)


@needs_sip
def test_our_own_recording_replays_to_the_same_verdict_after_the_account_has_changed(
    engines, tmp_path, monkeypatch
):
    repository = enrol_at_home()
    monkeypatch.setenv("PORTERO_RECORDINGS__FOLDER", str(tmp_path / "calls"))
    with Serving() as server:
        ring(server.address, GET_IN)
        [recording] = eventually(lambda: list(tmp_path.glob("calls/*.call")))
    [granted] = [entry for entry in repository.trail("1001") if entry.event == "granted"]
    assert f"1001         granted     {recording}" in portero("replay", "--list").stdout
    before = repository.existing("1001")  # which now knows this very audio for a replay

    printed = portero("replay", recording, "--html", page := tmp_path / "call.html").stdout
    assert (
        f"Outcome: granted: PIN score {granted.details['pin_score']:+.1f}; voice"
        f" {granted.details['llr']:+.1f}" in printed
    )
    hidden = printed + shown(page)
    assert "says 6 digits" in printed
    assert not [secret for secret in (SPACED, "keys 1001", "<audio") if secret in hidden]
    assert SPACED in portero("replay", recording, "--html", page, "--reveal").stdout
    assert "<audio" in shown(page)

    noise = tmp_path / "noise.wav"
    files.write(noise, [np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)])
    changed = portero("replay", recording, "--codec", "gsm", "--noise", noise, "--snr", -10).stdout
    assert "Outcome: granted" not in changed
    assert "The call itself was granted" in changed

    assert repository.existing("1001") == before
    assert [entry.event for entry in repository.trail("1001")].count("replayed") == 3
    portero("accounts", "erase", "1001")
    assert not recording.exists()


@pytest.fixture(scope="module")
def recorded_call(engines):
    """A granted call: the caller's side, Portero's side, and the keys by frame."""
    caller, other, keys = [], [], {}

    class Tap(ScriptLine):
        def receive(self):
            playing = self._to_caller[0] if self._to_caller else silence(0.02)
            if isinstance(received := super().receive(), Key):
                keys[len(caller)] = received.key
            else:
                caller.append(received)
                other.append(playing)
            return received

    with runner(OWNER, AudioRunner) as site:
        scripted, listening = audio_caller(f"press: 1, press: 1001#, say: {PIN}, repeat")
        assert (
            site._run(scripted, site.media.turns(Tap(listening, transfers=False)))[0] == "granted"
        )
    return np.concatenate(caller), np.concatenate(other), keys


@pytest.mark.parametrize("layout", ["caller left", "caller right", "mixed", "caller alone"])
def test_an_audio_file_with_keys_as_tones_is_replayed_and_changes_no_account(
    recorded_call, tmp_path, layout
):
    enrol_at_home()
    caller, other, keys = recorded_call[0].copy(), *recorded_call[1:]
    for frame, key in keys.items():
        caller[160 * (frame - 5) :][:800] = tones.tone(key)
    sides = {
        "caller left": [caller, other],
        "caller right": [other, caller],
        "mixed": [caller + other],
    }.get(layout, [caller])
    soundfile.write(tmp_path / "call.wav", np.transpose(sides), RATE)
    printed = portero("replay", tmp_path / "call.wav", "--lang", "en").stdout
    assert "Outcome: granted" in printed
    assert ("taken to be right" in printed) == (layout == "caller alone")
    assert AccountRepository.open(Settings()).existing("1001").enrolment.fingerprints == ()


def test_an_hour_that_begins_at_the_pin_needs_the_account_named(recorded_call, tmp_path):
    enrol_at_home()
    files.write(tmp_path / "call.flac", [recorded_call[0], *[silence(60)] * 60])
    printed = portero("replay", tmp_path / "call.flac", "--account", "1001").stdout
    assert "Outcome: granted" in printed
    assert "first 10 minutes" in printed


def datagrams(recorded_call, call=1):
    """Each one's time, whether the caller sent it, its port at the server, and its payload."""
    sdp = (
        "Call-ID: {0}\r\nFrom: <sip:60{0}@x>\r\n\r\nc=IN IP4 127.0.0.{1}\r\nm=audio {2} RTP/AVP"
        " 8 96\r\na=rtpmap:96 telephone-event/8000\r\n"
    )
    yield 0, True, 5060, f"INVITE sip:en@x SIP/2.0\r\n{sdp.format(call, 2, 4000 + call)}".encode()
    yield 0.01, False, 5060, f"SIP/2.0 200 OK\r\n{sdp.format(call, 1, 4000 + call)}".encode()
    for callers, audio in ((True, recorded_call[0]), (False, recorded_call[1])):
        encode = codec("alaw").encoder()
        for index, frame in enumerate(frames(audio)):
            stamp = (2**32 - 8000 + 160 * index) % 2**32
            packets = [(8, *encode(frame))]
            if callers and index in recorded_call[2]:
                packets += [
                    (96, bytes(["0123456789*#".index(recorded_call[2][index]), 0x80, 1, 0]))
                ] * 3
            for kind, payload in packets:
                yield (
                    0.1 + index / 50,
                    callers,
                    4000 + call,
                    struct.pack("!BBHII", 0x80, kind, index, stamp, callers) + payload,
                )


LINKS = {
    "ethernet": (1, bytes(12) + b"\x08\x00"),
    "vlan": (1, bytes(12) + b"\x81\x00\x00\x07\x08\x00"),
    "sll": (113, bytes(14) + b"\x08\x00"),
    "sll2": (276, b"\x08\x00" + bytes(18)),
}


def write_capture(path, packets, link="ethernet"):
    with path.open("wb") as file:
        writer = (dpkt.pcapng if path.suffix == ".pcapng" else dpkt.pcap).Writer(
            file, linktype=LINKS[link][0]
        )
        for time, callers, port, payload in sorted(packets, key=lambda packet: packet[0]):
            source, target = map(
                socket.inet_aton, ["127.0.0.2", "127.0.0.1"][:: 1 if callers else -1]
            )
            udp = dpkt.udp.UDP(sport=port, dport=port, ulen=8 + len(payload), data=payload)
            writer.writepkt(
                LINKS[link][1] + bytes(dpkt.ip.IP(src=source, dst=target, p=17, data=udp)),
                1e9 + time,
            )
    return path


def heard(path):
    return capture.media(path, *capture.calls(path))


@pytest.mark.parametrize(
    ("suffix", "link"),
    [("pcapng", "ethernet"), ("pcap", "vlan"), ("pcap", "sll"), ("pcapng", "sll2")],
)
def test_any_kind_of_capture_with_repeated_and_reordered_packets_holds_the_same_call(
    recorded_call, tmp_path, suffix, link
):
    rng, clean = random.Random(0), list(datagrams(recorded_call))
    late = [(time + 0.05 * (rng.random() < 0.1), *rest) for time, *rest in clean[3:]]
    messy = heard(
        write_capture(tmp_path / f"messy.{suffix}", clean[:3] + late + rng.sample(late, 100), link)
    )
    wanted = heard(write_capture(tmp_path / "clean.pcap", clean))
    assert [key for _, key, _ in messy.keys] == [key for _, key, _ in wanted.keys] == list("11001#")
    assert np.array_equal(
        messy.caller[: len(recorded_call[0])], wanted.caller[: len(recorded_call[0])]
    )


def test_one_of_several_calls_in_a_capture_with_losses_is_chosen_and_replayed(
    recorded_call, tmp_path
):
    enrol_at_home()
    rng = random.Random(0)
    lossy = [
        packet for packet in datagrams(recorded_call, 2) if packet[2] == 5060 or rng.random() > 0.02
    ]
    path = write_capture(tmp_path / "two.pcap", [*datagrams((silence(2), silence(2), {})), *lossy])
    assert "1: '601' to 'en'; 2: '602'" in portero("replay", path, status=2).stderr
    assert "Outcome: granted" in portero("replay", path, "--call", 2).stdout
    path.write_bytes(path.read_bytes()[:-50])
    assert "cut short" in portero("replay", path, "--call", 2, status=2).stderr
