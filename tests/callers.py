"""Scripted callers for the tests, on each kind of line."""

import textwrap
from contextlib import closing
from pathlib import Path

import yaml

from portero.accounts.book import Book
from portero.accounts.vault import Vault
from portero.config.language import language
from portero.config.settings import DialogueSettings
from portero.config.sources import load
from portero.evaluation.crowd import converse
from portero.evaluation.metronome import Metronome
from portero.evaluation.phone import Phone
from portero.ivr.scripts.actor import Actor, Notes
from portero.ivr.scripts.audio import AudioStage, spotter_for
from portero.ivr.scripts.handset import Handset
from portero.ivr.scripts.script import Script, ScriptedCall
from portero.ivr.scripts.stage import Stage
from portero.ivr.scripts.voices import Splicer

PIN = "402871"
OWNER = f"accounts: [{{number: 1001, pin: {PIN}}}]\n"
TO_THE_PIN = "{press: 1, interrupt: true}, {press: 1001#, interrupt: true}"
GET_IN = f"{TO_THE_PIN}, say: {PIN}, repeat"


def accounts(count):
    return f"accounts: [{', '.join(f'{{number: {1001 + n}, pin: {PIN}}}' for n in range(count))}]"


def script(text) -> Script:
    return Script.model_validate(yaml.load(textwrap.dedent(text), yaml.BaseLoader))


def call(steps, outcome="granted", voice="alto", **more) -> ScriptedCall:
    written = yaml.load(f"[{steps}]", yaml.BaseLoader)
    return ScriptedCall.model_validate(
        {"steps": written, "outcome": outcome, "voice": str(voice), **more}
    )


def stage(head=OWNER, kind=Stage):
    return kind(
        script(head + "\ncalls: [{steps: [hang up], outcome: incomplete}]"), Path("test.yaml")
    )


def play(on, *arguments, **more):
    played = on.play(call(*arguments, **more))
    assert not played.actor.failure, (
        played.actor.failure,
        played.actor.all_heard,
        played.call and played.call.desk.details,
    )
    return played.call


def enrol_at_home(head=OWNER) -> Book:
    """Put enrolled accounts in the store that a server would open."""
    book = Book(Vault.open(load().store))
    with stage(head, AudioStage) as source:
        book.copy_in(list(source.book.accounts()))
    return book


def handset(steps, voice="alto", notes=None, splicer=None, spotter=None):
    actor = Actor(call(steps, voice=voice, patient=True), notes or Notes(), lambda step: None)
    splicer = splicer or Splicer(language("en"), Path(), seed=id(actor))
    return actor, Handset(actor, spotter or spotter_for(DialogueSettings(), "en"), splicer)


def ring(address, steps, phone=None, **more):
    """Make a SIP call. Returns the ids of the prompts that were heard."""
    actor, listening = handset(steps, **more)
    with closing(phone or Phone(address)) as phone, Metronome() as metronome:
        if not phone.far_media[1]:
            assert phone.invite() == 200
        converse(phone, listening, metronome)
    return actor.all_heard
