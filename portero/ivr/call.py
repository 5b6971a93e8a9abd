"""One call, from the first prompt to the last: the same code on every kind of line."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from portero.accounts.record import Details
from portero.auth.call_info import CallInfo
from portero.auth.conversation import (
    Answer,
    Conversation,
    ConversationResult,
    Handover,
    Output,
    Pause,
    TaskDone,
    event_of,
)
from portero.auth.services import Services
from portero.codecs.audio import Seconds
from portero.dialogs.actions import Action, Ask, CheckCode, Say, Verify
from portero.dialogs.events import Event, Signal
from portero.dialogs.state import Draw, draw_secretly
from portero.errors import PorteroError, described
from portero.ivr.lines.line import HungUp
from portero.ivr.timing import EVEN_PAUSE
from portero.ivr.turns import Turns
from portero.languages.language import language

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TimelineEntry:
    """An action, and what came of it."""

    start: Seconds
    end: Seconds
    step: str
    action: Action
    event: Event
    took: Seconds = 0
    """A task's time, by the wall's clock rather than the line's."""
    details: Details = field(default_factory=dict)


@dataclass(frozen=True)
class CallResult(ConversationResult):
    started: float
    timeline: tuple[TimelineEntry, ...]


Watch: TypeAlias = Callable[[Output], None]
"""Sees each output just before the call acts on it."""


class Steps(Protocol):
    """A `Conversation`, or a stored one that a line has taken over."""

    info: CallInfo

    @property
    def language(self) -> str: ...
    @property
    def step(self) -> str: ...
    def start(self) -> Iterator[Output]: ...
    def answer(self, answer: Answer) -> Iterator[Output]: ...
    def settle(self, seconds: Seconds) -> None: ...


def run_call(
    services: Services,
    info: CallInfo,
    turns: Turns,
    draw: Draw = draw_secretly,
    watch: Watch | None = None,
    *,
    real_time: bool = False,
) -> CallResult:
    started, conversation = services.repository.clock(), Conversation.of_call(services, info, draw)
    timeline = Call(services, conversation, turns, watch, real_time=real_time).run()
    return CallResult(**vars(conversation.result()), started=started, timeline=timeline)


class Call:
    def __init__(
        self,
        services: Services,
        conversation: Steps,
        turns: Turns,
        watch: Watch | None = None,
        *,
        real_time: bool = False,
    ) -> None:
        """Scripts and replays are not in `real_time`, and never sleep."""
        self._services, self._conversation, self._turns = services, conversation, turns
        self._watch, self._extra = watch, {"call": conversation.info.id}
        self._timeline: list[TimelineEntry] = []
        self._settled, self._real_time, self._answered_at = False, real_time, 0.0

    def run(self) -> tuple[TimelineEntry, ...]:
        """Whatever goes wrong ends in an apology, and never in a grant."""
        outputs = self._conversation.start()
        for _ in range(3):  # the call; the apology, if it fails; the hang-up, if that does
            try:
                while answer := self._perform(outputs):
                    self._answered_at = time.monotonic()
                    outputs = self._conversation.answer(answer)
                break
            except HungUp:
                outputs = self._conversation.answer(Signal.HANG_UP)
            except Exception as error:
                log.error("call failed: %s", described(error), extra=self._extra)
                outputs = self._conversation.answer(Signal.FAULT)
        self._settle()
        return tuple(self._timeline)

    def _perform(self, outputs: Iterable[Output]) -> Answer | None:
        """Returns the answer to the last of them, or None if the call is over."""
        turns, question = self._turns, None
        for output in outputs:
            start = turns.now
            if self._watch:
                self._watch(output)
            match output:
                case Say(prompts) if prompts:
                    try:
                        turns.say(prompts)
                    finally:
                        self._note(output, Signal.DONE, start)
                case Ask():
                    turns.prompt(question := output)
                case Pause(seconds):
                    self._hide_time()
                    turns.wait(seconds)
                case TaskDone(task, event, took, details):
                    self._note(task, event, start, took, details)
                    if isinstance(task, Verify | CheckCode) and event is not Signal.GRANTED:
                        self._hide_time()
                        turns.wait(EVEN_PAUSE)
                case Handover():
                    self._settle()  # so that whoever takes the call can look its outcome up
                    went = Signal.DONE if turns.transfer(output) else Signal.REFUSED
                    self._note(output.transfer, went, start)
                    return went
        if question and question.digits:  # an attempt has been opened while they began to play
            self._hide_time()
        return self._listen(question) if question else None

    def _hide_time(self) -> None:
        """Frames alone would not: a call that has fallen behind reads them all at once."""
        if self._real_time:
            time.sleep(max(self._answered_at + EVEN_PAUSE - time.monotonic(), 0))

    def _listen(self, ask: Ask) -> Answer:
        start = self._turns.now
        answer: Answer = Signal.HANG_UP
        try:
            folder = self._services.settings.dialogue.folder
            answer = self._turns.listen(ask, language(self._conversation.language, folder))
            return answer
        finally:
            self._note(ask, event_of(answer), start)

    def _settle(self) -> None:
        if not self._settled:
            self._settled = True
            try:
                self._conversation.settle(self._turns.now)
            except PorteroError as error:
                log.error("call not noted: %s", error, extra=self._extra)

    def _note(
        self,
        action: Action,
        event: Event,
        start: Seconds,
        took: Seconds = 0,
        details: Details | None = None,
    ) -> None:
        step = self._conversation.step
        self._timeline.append(
            TimelineEntry(start, self._turns.now, step, action, event, took, details or {})
        )
        log.debug("%s: %r", step, event, extra=self._extra)
