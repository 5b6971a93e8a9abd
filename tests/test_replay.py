import random
from pathlib import Path

import numpy as np
import pytest
import soundfile

from portero.accounts.repository import AccountRepository
from portero.codecs import files, tones
from portero.codecs.audio import RATE, silence
from portero.config.settings import Settings
from portero.ivr.lines.line import Key
from portero.languages.language import language
from portero.simulation.audio import AudioRunner
from portero.simulation.audio_caller import ScriptLine
from portero.simulation.voices import Splicer
from tests.browser import shown
from tests.callers import GET_IN, OWNER, PIN, audio_caller, enrol_at_home, ring, runner, seed_digits
from tests.captures import datagrams, write_capture
from tests.support import Serving, eventually, needs_sip, portero

SPACED = " ".join(PIN)


@needs_sip
def test_our_own_recording_replays_to_the_same_verdict_after_the_account_has_changed(
    engines, tmp_path, monkeypatch
):
    repository = enrol_at_home()
    monkeypatch.setenv("PORTERO_RECORDINGS__FOLDER", str(tmp_path / "calls"))
    with Serving(PORTERO_DECISION__FALSE_ACCEPT_RATE="0.05") as server:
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

    with runner(OWNER, AudioRunner) as site, pytest.MonkeyPatch.context() as monkeypatch:
        seed_digits(monkeypatch)
        splicer = Splicer(language("en"), Path(), seed=1)
        steps = f"press: 1, press: 1001#, say: {PIN}, repeat"
        scripted, listening = audio_caller(steps, splicer=splicer)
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


def test_a_long_recording_that_begins_at_the_pin_needs_the_account_named(recorded_call, tmp_path):
    enrol_at_home()
    files.write(tmp_path / "call.flac", [recorded_call[0], *[silence(60)] * 11])
    printed = portero("replay", tmp_path / "call.flac", "--account", "1001").stdout
    assert "Outcome: granted" in printed
    assert "first 10 minutes" in printed


def test_one_of_several_calls_in_a_capture_with_losses_is_chosen_and_replayed(
    recorded_call, tmp_path
):
    enrol_at_home()
    rng = random.Random(0)
    lossy = [
        packet
        for packet in datagrams(*recorded_call, call=2)
        if packet.port == 5060 or rng.random() > 0.02
    ]
    path = write_capture(tmp_path / "two.pcap", [*datagrams(silence(2), silence(2)), *lossy])
    assert "1: '601' to 'en'; 2: '602'" in portero("replay", path, status=2).stderr
    assert "Outcome: granted" in portero("replay", path, "--call", 2).stdout
