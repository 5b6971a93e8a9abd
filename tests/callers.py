"""Scripted callers for the tests, on each kind of line."""

import functools
import os
import random
import textwrap
import zlib
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import yaml

from portero.accounts.repository import AccountRepository
from portero.config.settings import DialogueSettings
from portero.config.sources import load
from portero.ivr.lines.line import HungUp
from portero.languages.language import language
from portero.simulation.audio import AudioRunner, spotter_for
from portero.simulation.audio_caller import AudioCaller
from portero.simulation.caller import ScriptContext, ScriptedCaller
from portero.simulation.load.generator import converse
from portero.simulation.load.phone import Phone
from portero.simulation.load.rtp_pacer import RtpPacer
from portero.simulation.runner import ScriptRunner
from portero.simulation.script import Script, ScriptedCall
from portero.simulation.voices import Splicer
from tests.support import eventually

PIN = "402871"
OWNER = f"accounts: [{{number: 1001, pin: {PIN}}}]\n"
TO_THE_PIN = "{press: 1, interrupt: true}, {press: 1001#, interrupt: true}"
GET_IN = f"{TO_THE_PIN}, say: {PIN}, repeat"
FROM_THE_PIN = f"say: {PIN}, repeat"
FROM_THE_CODE = (
    "{press: $code, interrupt: true}, press: 1, say: name"
    + f", {{press: {PIN}, interrupt: true}}" * 2
    + f", say: {PIN}" * 3
    + ", repeat, repeat"
)
SHORT_CALLS = {
    "PORTERO_SIP__TRUSTED": "127.0.0.0/8",  # so that `en;account=1001` starts at the PIN
    "PORTERO_DIALOGUE__RANDOM_DIGITS": "in-doubt",
    "PORTERO_DECISION__FALSE_ACCEPT_RATE": "0.05",
}
"""For a server whose tests are not about voices."""


def accounts(count):
    return f"accounts: [{', '.join(f'{{number: {1001 + n}, pin: {PIN}}}' for n in range(count))}]"


def script(text) -> Script:
    return Script.model_validate(yaml.load(textwrap.dedent(text), yaml.BaseLoader))


def call(steps, outcome="granted", voice="alto", **more) -> ScriptedCall:
    written = yaml.load(f"[{steps}]", yaml.BaseLoader)
    return ScriptedCall.model_validate(
        {"steps": written, "outcome": outcome, "voice": str(voice), **more}
    )


def runner(head=OWNER, kind=ScriptRunner):
    return kind(
        script(head + "\ncalls: [{steps: [hang up], outcome: incomplete}]"), Path("test.yaml")
    )


def play(on, *arguments, **more):
    played = on.play(call(*arguments, **more))
    assert not played.caller.failure, (
        played.caller.failure,
        played.caller.all_heard,
        played.call and played.call.details,
    )
    return played.call


def enrol_at_home(head=OWNER) -> AccountRepository:
    """Put enrolled accounts in the store that a server would open."""
    repository = AccountRepository.open(load())
    repository.copy_in(_enrolled(head))
    return repository


@functools.cache
def _enrolled(head):
    with runner(head, AudioRunner) as source:
        return list(source.repository.accounts())


def pin_was_understood(repository, account):
    """Whatever was made of the voice. Waits for the account's call to end."""
    [ended] = eventually(
        lambda: [each for each in repository.trail(str(account)) if each.event == "call_ended"]
    )
    return ended.details.get("pin_score") is not None


class Lingering(AudioCaller):
    """Stays on the line after the last step, until something has happened or for 30 s."""

    def __init__(self, until, *arguments):
        super().__init__(*arguments)
        self._until, self._frames_left = until, 1500

    def __call__(self, frame):
        try:
            return super().__call__(frame)
        except HungUp:
            self._frames_left -= 1
            if self._until() or self._frames_left < 0:
                raise
        return None


def seed_digits(monkeypatch):
    """In this process, the same random digits are then asked for at every run."""
    rng = random.Random(0)
    monkeypatch.setattr("portero.dialogs.state.secrets", SimpleNamespace(SystemRandom=lambda: rng))


_calls_by_test = Counter()


def _next_seed():
    """Each call has takes of its own, and the same ones at every run."""
    test = os.environ["PYTEST_CURRENT_TEST"]
    _calls_by_test[test] += 1
    return zlib.crc32(f"{test} {_calls_by_test[test]}".encode())


def audio_caller(steps, voice="alto", notes=None, splicer=None, spotter=None, until=lambda: True):
    caller = ScriptedCaller(
        call(steps, voice=voice, patient=True), notes or ScriptContext(), lambda step: None
    )
    splicer = splicer or Splicer(language("en"), Path(), _next_seed())
    spotter = spotter or spotter_for(DialogueSettings(), "en")
    return caller, Lingering(until, caller, spotter, splicer)


def phone_of(account, address, kind=Phone, dialled="en", **passed):
    """One that names its account as a trusted IVR does."""
    parameters = "".join(f";{name}={value}" for name, value in passed.items())
    return kind(address, dialled=f"{dialled};account={account}{parameters}")


def ring(address, steps, phone=None, **more):
    """Make a SIP call. Returns the ids of the prompts that were heard."""
    caller, listening = audio_caller(steps, **more)
    with closing(phone or Phone(address)) as phone, RtpPacer() as pacer:
        if not phone.far_media[1]:
            assert phone.invite() == 200
        converse(phone, listening, pacer)
    return caller.all_heard
