"""Where a script is played. This one is text; `audio` and `sip` build on it."""

import random
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from portero.accounts.book import Book
from portero.accounts.operators import NewAccount, Operator
from portero.accounts.vault import Vault
from portero.config.errors import Refusal
from portero.config.language import language
from portero.config.settings import Settings
from portero.dialogs.actions import Enrol
from portero.dialogs.memory import RANDOM_DIGITS, Outcome
from portero.ivr.call import Call
from portero.ivr.desk import Desk
from portero.ivr.line import Ring
from portero.ivr.scripts import text
from portero.ivr.scripts.actor import Actor, Notes
from portero.ivr.scripts.script import Script, ScriptedAccount, ScriptedCall, Step
from portero.ivr.site import Site
from portero.ivr.turns import Turns
from portero.ivr.utterance import Utterance


@dataclass(frozen=True)
class Played:
    actor: Actor
    outcome: Outcome
    call: Call | None
    """Portero's side, unless it is another process's."""


class Stage:
    """A throw-away site with the script's accounts, on a clock that the script can move."""

    title: ClassVar[str] = "as text"

    def __init__(self, script: Script, path: Path) -> None:
        self.script, self.path = script, path
        self.language = language(script.language, script.dialogue.folder)
        languages = dict.fromkeys([*script.dialogue.languages, self.language.code])
        self.settings = Settings(
            dialogue=script.dialogue.model_copy(update={"languages": tuple(languages)}),
            decision=script.decision,
            route=script.route,
            channel=script.channel,
        )
        self.notes = Notes()
        self._ahead = 0.0
        self._rng = random.Random(script.channel.seed)
        self._write = text.Writer()
        self.book = Book(Vault.in_memory(), lambda: time.time() + self._ahead)
        for step in (step for call in script.calls for step in call.steps):
            if why := self.cannot(step):
                raise Refusal(f"{path}:{step.line}: {why}, so it cannot be run {self.title}")

    def __enter__(self) -> Self:
        self.site = self._open()
        for account in self.script.accounts:
            try:
                self._add(account)
            except Refusal as error:
                self.__exit__()
                raise Refusal(f"{self.path}: {error}") from None
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def cannot(self, step: Step) -> str | None:
        return "this step plays audio (use --audio or --sip)" if step.play else None

    def play(self, scripted: ScriptedCall) -> Played:
        actor = Actor(scripted, self.notes, self._offstage)
        outcome, call = self._connect(actor)
        actor.finish(outcome)
        return Played(actor, outcome, call)

    def _open(self) -> Site:
        return Site(self.settings, self.book, text.voices())

    def _connect(self, actor: Actor) -> tuple[Outcome, Call | None]:
        return self._run(actor, text.TextTurns(actor, self._write))

    def _run(self, actor: Actor, turns: Turns) -> tuple[Outcome, Call]:
        ring = Ring(secrets.token_hex(8), self._dialled(actor), actor.call.caller, "script")
        call = Call(
            self.site, ring, turns, lambda pool: "".join(self._rng.sample(pool, RANDOM_DIGITS))
        )
        return call.run(), call

    def _dialled(self, actor: Actor) -> str:
        return self.language.code if actor.call.dial is None else actor.call.dial

    def _utterance(self, said: str, voice: str) -> Utterance:
        return self._write(said, voice, self.language.grammar, None)

    def _add(self, account: ScriptedAccount) -> None:
        [code] = self._operator().add(NewAccount(account.number, phone=account.phone))
        if account.pin is None:
            self.notes.codes[account.number] = code
            return
        if len(account.pin) != self.settings.dialogue.pin_length:
            raise Refusal(
                f"the PIN of {account.number} should have {self.settings.dialogue.pin_length}"
                " digits"
            )
        desk = Desk(self.site, Ring("script"))
        takes = ("name", account.pin, account.pin, account.pin, "70492", "15836")
        desk.utterances = [self._utterance(said, account.voice) for said in takes]
        desk.do(Enrol(account.number, code, account.pin, 0, (1, 2, 3, 4, 5), self.language.code))

    def _offstage(self, step: Step) -> None:
        self._ahead += step.wait or 0
        if step.operator:
            order, number = step.operator.split()
            if code := getattr(self._operator(), order.replace("-", "_"))(number):
                self.notes.codes[number] = code

    def _operator(self) -> Operator:
        return Operator(self.book, self.settings, "script")
