"""Runs a script's calls as text. `audio` and `sip` have the runners that build on this one."""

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
from portero.auth.call_info import CallInfo
from portero.auth.evidence import Evidence
from portero.auth.progress import Progress
from portero.auth.services import Services
from portero.config.settings import Settings
from portero.dialogs.actions import Enrol
from portero.dialogs.state import RANDOM_DIGITS, Outcome
from portero.engines.recognition.names import spelling
from portero.errors import PorteroError
from portero.ivr.call import CallResult, run_call
from portero.ivr.turns import Turns
from portero.languages.language import language
from portero.simulation import text
from portero.simulation.caller import ScriptContext, ScriptedCaller
from portero.simulation.script import Script, ScriptedAccount, ScriptedCall, Step


@dataclass(frozen=True)
class Played:
    caller: ScriptedCaller
    outcome: Outcome
    call: CallResult | None
    """Portero's side, unless it is another process's."""


class ScriptRunner:
    """A temporary site with the script's accounts, on a clock that the script can move."""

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
        self.context = ScriptContext()
        self._ahead = 0.0
        self._rng = random.Random(script.channel.seed)
        self._text_evidence = text.TextEvidence()
        self.repository = AccountRepository(Vault.in_memory(), lambda: time.time() + self._ahead)
        for step in (step for call in script.calls for step in call.steps):
            if why := self.cannot(step):
                raise PorteroError(f"{path}:{step.line}: {why}, so it cannot be run {self.title}")

    def __enter__(self) -> Self:
        self.services = self._open()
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
        scripted = scripted.model_copy(update={"voice": self.script.voice_of(scripted)})
        caller = ScriptedCaller(scripted, self.context, self._run_directive)
        outcome, call = self._connect(caller)
        caller.finish(outcome)
        return Played(caller, outcome, call)

    def _open(self) -> Services:
        return Services(self.settings, self.repository, text.verifier())

    def _connect(self, caller: ScriptedCaller) -> tuple[Outcome, CallResult | None]:
        return self._run(caller, text.TextTurns(caller, self._text_evidence))

    def _run(self, caller: ScriptedCaller, turns: Turns) -> tuple[Outcome, CallResult]:
        info = CallInfo(secrets.token_hex(8), self._dialled(caller), caller.call.caller, "script")
        result = run_call(
            self.services, info, turns, lambda pool: "".join(self._rng.sample(pool, RANDOM_DIGITS))
        )
        return result.outcome, result

    def _dialled(self, caller: ScriptedCaller) -> str:
        return self.language.code if caller.call.dial is None else caller.call.dial

    def _evidence(self, said: str, voice: str) -> Evidence:
        """Of a take for an enrolment."""
        return self._text_evidence(said, voice, self.language.grammar, None)

    def _add(self, account: ScriptedAccount) -> None:
        [code] = self._operator().add(NewAccount(account.number, phone=account.phone))
        if account.pin is None:
            self.context.codes[account.number] = code
            return
        if len(account.pin) != self.settings.dialogue.pin_length:
            raise PorteroError(
                f"the PIN of {account.number} should have {self.settings.dialogue.pin_length}"
                " digits"
            )
        progress = Progress(
            codes={"enrol": code}, name=spelling(self._evidence("name", account.voice).posteriors)
        )
        authenticator = Authenticator(self.services, CallInfo("script"), progress)
        for said in (account.pin, account.pin, account.pin, "70492", "15836"):
            authenticator.hear(take := self._evidence(said, account.voice))
            progress.takes.append(take.stats)
        authenticator.do(Enrol(account.number, account.pin, self.language.code), None)

    def _run_directive(self, step: Step) -> None:
        self._ahead += step.wait or 0
        if step.operator:
            order, number = step.operator.split()
            if code := getattr(self._operator(), order.replace("-", "_"))(number):
                self.context.codes[number] = code

    def _operator(self) -> Operator:
        return Operator(self.repository, self.settings, "script")
