"""A conversation: a dialogue run on whole answers, with an authenticator to do its tasks."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self, TypeAlias

from portero.accounts.account import Account
from portero.accounts.record import Details
from portero.auth import outline, token
from portero.auth.authenticator import Authenticator
from portero.auth.call_info import CallInfo
from portero.auth.evidence import Evidence
from portero.auth.progress import Progress
from portero.auth.services import Services
from portero.codecs.audio import Seconds
from portero.config.settings import Route
from portero.dialogs.actions import Ask, FindName, HangUp, Say, Task, Transfer, Verify
from portero.dialogs.events import Event, Found, Heard, Keyed, Signal
from portero.dialogs.machine import Dialogue
from portero.dialogs.state import DialogueState, Draw, Outcome, draw_secretly
from portero.dialogs.table import Row

log = logging.getLogger(__name__)

ACCOUNT_HEADER, CALL_HEADER = "X-Portero-Account", "X-Portero-Call"


@dataclass(frozen=True)
class Handover:
    transfer: Transfer
    target: str
    headers: Callable[[], dict[str, str]]
    """Call it just before they are sent, since a token lasts only seconds."""
    bridge: bool = False


@dataclass(frozen=True)
class TaskDone:
    task: Task
    event: Event
    took: Seconds
    details: Details


@dataclass(frozen=True)
class Pause:
    seconds: Seconds


Answer: TypeAlias = Keyed | Evidence | Signal
Output: TypeAlias = Say | Ask | Handover | HangUp | Pause | TaskDone


@dataclass(frozen=True)
class ConversationResult:
    info: CallInfo
    route: Route
    outcome: Outcome
    account: str = field(repr=False)
    """As the caller gave it. There may be no such account."""
    details: Details
    """The scores and reasons behind the last verdict."""
    transitions: tuple[Row, ...]

    # What the verdicts rested on, for a recording.
    accounts_before: tuple[Account, ...] = field(repr=False)
    names_found: Mapping[str, bytes] = field(repr=False)
    cohort_used: Mapping[str, bytes] = field(repr=False)


def event_of(answer: Answer) -> Event:
    if isinstance(answer, Evidence):
        return Heard(tuple(each.digits for each in answer.recognition.readings), answer.flaw)
    return answer


class Conversation:
    def __init__(
        self, services: Services, info: CallInfo, state: DialogueState, progress: Progress
    ) -> None:
        """It changes `state` and `progress`, which are all that it takes to go on elsewhere."""
        self.info, self._services, self._route = info, services, state.route
        self._dialogue, self._progress = Dialogue(state), progress
        self._authenticator = Authenticator(services, info, progress)
        self._before: dict[str, Account | None] = {}
        self._names: dict[str, bytes] = {}
        self._looked_up: set[str] = set()
        self._verdict_time: Details = {}

    @classmethod
    def of_call(cls, services: Services, info: CallInfo, draw: Draw = draw_secretly) -> Self:
        settings = services.settings
        route = settings.route_for(info.dialled)
        purpose = info.purpose or route.purpose or ("verify" if info.account else None)
        route = route.model_copy(
            update={"purpose": purpose, "language": info.language or route.language}
        )
        return cls(services, info, DialogueState(settings.dialogue, route, draw=draw), Progress())

    @property
    def language(self) -> str:
        return self._dialogue.language

    @property
    def step(self) -> str:
        return self._dialogue.step

    def start(self) -> Iterator[Output]:
        self._progress.started = self._services.repository.clock()
        self._services.cohort.refresh()
        repository, rules = self._services.repository, self._services.settings.dialogue
        if self.info.account:
            account = repository.number_of(self.info.account, rules)
        else:
            account = repository.tied_to(self.info.caller, rules.country)
            self._looked_up = {account}
        self._note_before(account)
        yield Pause(self._authenticator.accounts.delay())
        yield from self._run(Found(account) if account else Signal.DONE, None)

    def answer(self, answer: Answer) -> Iterator[Output]:
        """What follows an answer, up to the next question or the end. Read it to its end."""
        evidence = answer if isinstance(answer, Evidence) else None
        if evidence:
            self._authenticator.hear(evidence)
        self._note("caller", outline.of_answer(event := event_of(answer)))
        return self._run(event, evidence)

    def settle(self, seconds: Seconds) -> None:
        """Close any open attempt, and store the outcome. Call it once."""
        self._authenticator.attempts.abandon()
        dialogue = self._dialogue
        details: Details = {
            "outcome": dialogue.outcome,
            "language": dialogue.language,
            "seconds": seconds,
            "last_step": self._dialogue.last_question,
        }
        self._authenticator.accounts.end(
            dialogue.account,
            details | self._progress.details | self._verdict_time,
            self._progress.outline,
        )

    def result(self) -> ConversationResult:
        return ConversationResult(
            self.info,
            self._route,
            self._dialogue.outcome,
            self._dialogue.account,
            dict(self._progress.details),
            tuple(self._dialogue.taken),
            tuple(filter(None, self._before.values())),
            self._names,
            self._authenticator.voice.cohort_used,
        )

    def _run(self, event: Event | None, evidence: Evidence | None) -> Iterator[Output]:
        while event:
            actions, event = self._dialogue.handle(event), None
            for action in actions:
                if isinstance(action, Transfer):
                    yield self._handover(action)
                elif isinstance(action, Say | Ask):
                    self._note("portero", outline.of_prompts(action))
                    yield action
                elif isinstance(action, HangUp):
                    yield action
                elif done := self._do(action, evidence):
                    event = done.event
                    yield done

    def _do(self, task: Task, evidence: Evidence | None) -> TaskDone | None:
        self._note_before(self._dialogue.account)
        start = time.perf_counter()
        if (event := self._authenticator.do(task, evidence)) is None:
            return None
        took, details = time.perf_counter() - start, {}
        if isinstance(task, FindName) and isinstance(event, Found):
            self._looked_up.add(event.account)
            self._names[event.account] = self._services.cohort.sample.names[event.account]
        if isinstance(task, Verify):
            details, self._verdict_time = (
                dict(self._progress.details),
                {"verdict_ms": round(1000 * took)},
            )
            if event is not Signal.DOUBT:
                log.info("verdict %s", event, extra={"call": self.info.id, "details": details})
        self._note(*outline.of_task(task, event, details))
        return TaskDone(task, event, took, details)

    def _note(self, kind: outline.Kind, text: str) -> None:
        if text:
            seconds = round(self._services.repository.clock() - self._progress.started, 1)
            self._progress.outline.append(outline.OutlineEntry(seconds, self.step, kind, text))

    def _note_before(self, number: str) -> None:
        if number and self._services.settings.recordings.folder and number not in self._before:
            self._before[number] = self._services.repository.account(number)

    def _handover(self, transfer: Transfer) -> Handover:
        route, granted = self._route, self._progress.granted
        target = str(route.service if transfer.to == "service" else route.agent)

        def headers() -> dict[str, str]:
            if transfer.to == "service":
                assert granted
                return {
                    token.HEADER: token.issue(
                        self._services.repository, granted.account, self.info, target
                    )
                }
            # A REFER shows these to the caller's side. So they are the same whatever went wrong,
            # and have no account that was found by the caller's phone or name.
            account = self._dialogue.account
            if not account or (account in self._looked_up and route.transfer == "refer"):
                return {CALL_HEADER: self.info.id}
            return {ACCOUNT_HEADER: account, CALL_HEADER: self.info.id}

        return Handover(transfer, target, headers, route.transfer == "bridge")
