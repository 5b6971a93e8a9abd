"""Where a script is played. This one is text; `audio` and `sip` build on it."""

import random
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from portero.accounts.operators import NewAccount, Operator
from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.auth.authenticator import Authenticator
from portero.auth.evidence import Utterance
from portero.auth.services import Services
from portero.config.settings import Settings
from portero.dialogs.actions import Enrol
from portero.dialogs.state import RANDOM_DIGITS, Outcome
from portero.errors import PorteroError
from portero.ivr.call import Call
from portero.ivr.lines.line import CallInfo
from portero.ivr.turns import Turns
from portero.languages.language import language
from portero.simulation import text
from portero.simulation.caller import ScriptContext, ScriptedCaller
from portero.simulation.script import Script, ScriptedAccount, ScriptedCall, Step


@dataclass(frozen=True)
class Played:
    caller: ScriptedCaller
    outcome: Outcome
    call: Call | None
    """Portero's side, unless it is another process's."""


class ScriptRunner:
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
        self.notes = ScriptContext()
        self._ahead = 0.0
        self._rng = random.Random(script.channel.seed)
        self._write = text.Writer()
        self.repository = AccountRepository(Vault.in_memory(), lambda: time.time() + self._ahead)
        for step in (step for call in script.calls for step in call.steps):
            if why := self.cannot(step):
                raise PorteroError(f"{path}:{step.line}: {why}, so it cannot be run {self.title}")

    def __enter__(self) -> Self:
        self.site = self._open()
        for account in self.script.accounts:
            try:
                self._add(account)
            except PorteroError as error:
                self.__exit__()
                raise PorteroError(f"{self.path}: {error}") from None
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def cannot(self, step: Step) -> str | None:
        return "this step plays audio (use --audio or --sip)" if step.play else None

    def play(self, scripted: ScriptedCall) -> Played:
        caller = ScriptedCaller(scripted, self.notes, self._run_directive)
        outcome, call = self._connect(caller)
        caller.finish(outcome)
        return Played(caller, outcome, call)

    def _open(self) -> Services:
        return Services(self.settings, self.repository, text.voices())

    def _connect(self, caller: ScriptedCaller) -> tuple[Outcome, Call | None]:
        return self._run(caller, text.TextTurns(caller, self._write))

    def _run(self, caller: ScriptedCaller, turns: Turns) -> tuple[Outcome, Call]:
        ring = CallInfo(secrets.token_hex(8), self._dialled(caller), caller.call.caller, "script")
        call = Call(
            self.site, ring, turns, lambda pool: "".join(self._rng.sample(pool, RANDOM_DIGITS))
        )
        return call.run(), call

    def _dialled(self, caller: ScriptedCaller) -> str:
        return self.language.code if caller.call.dial is None else caller.call.dial

    def _utterance(self, said: str, voice: str) -> Utterance:
        return self._write(said, voice, self.language.grammar, None)

    def _add(self, account: ScriptedAccount) -> None:
        [code] = self._operator().add(NewAccount(account.number, phone=account.phone))
        if account.pin is None:
            self.notes.codes[account.number] = code
            return
        if len(account.pin) != self.settings.dialogue.pin_length:
            raise PorteroError(
                f"the PIN of {account.number} should have {self.settings.dialogue.pin_length}"
                " digits"
            )
        desk = Authenticator(self.site, CallInfo("script"))
        takes = ("name", account.pin, account.pin, account.pin, "70492", "15836")
        desk.utterances = [self._utterance(said, account.voice) for said in takes]
        desk.do(Enrol(account.number, code, account.pin, 0, (1, 2, 3, 4, 5), self.language.code))

    def _run_directive(self, step: Step) -> None:
        self._ahead += step.wait or 0
        if step.operator:
            order, number = step.operator.split()
            if code := getattr(self._operator(), order.replace("-", "_"))(number):
                self.notes.codes[number] = code

    def _operator(self) -> Operator:
        return Operator(self.repository, self.settings, "script")
