"""One call, from the first prompt to the last: the same code on every kind of line."""

import logging
import time
import traceback
from dataclasses import dataclass, field

from portero.accounts.record import Details
from portero.auth import token
from portero.auth.authenticator import Authenticator
from portero.auth.services import Services
from portero.codecs.audio import Seconds
from portero.dialogs.actions import Action, Ask, CheckCode, HangUp, Say, Transfer, Verify
from portero.dialogs.events import Event, Heard, Keyed, Signal
from portero.dialogs.machine import Dialogue
from portero.dialogs.state import DialogueState, Draw, Outcome, draw_secretly
from portero.errors import PorteroError
from portero.ivr.lines.line import CallInfo, Handover, HungUp
from portero.ivr.turns import Turns
from portero.languages.language import language

log = logging.getLogger(__name__)

_EVEN_PAUSE: Seconds = 0.12
"""By the line's clock, which runs on during a check. It hides how long the check took."""


@dataclass(frozen=True)
class TimelineEntry:
    """An action, and what came of it."""

    start: Seconds
    end: Seconds
    state: str
    action: Action
    event: Event
    took: Seconds
    """By the wall's clock rather than the line's."""
    details: Details = field(default_factory=dict)


class Call:
    def __init__(
        self, site: Services, ring: CallInfo, turns: Turns, draw: Draw = draw_secretly
    ) -> None:
        self.ring, self.desk = ring, Authenticator(site, ring)
        self._site, self._turns = site, turns
        route = site.settings.route_for(ring.dialled)
        self.dialogue = Dialogue(DialogueState(site.settings.dialogue, route, draw=draw))
        self.timeline: list[TimelineEntry] = []
        self.started = site.repository.clock()

    def run(self) -> Outcome:
        """Whatever goes wrong ends in an apology, and never in a grant."""
        memory = self.dialogue.state
        event: Event | None = None
        for _ in range(3):  # the call; the apology, if it fails; the hang-up, if that does
            try:
                self._converse(event or self._answer())
                break
            except HungUp:
                event = Signal.HANG_UP
                memory.remarks.clear()
            except Exception as error:
                log.error("call failed: %s", described(error), extra={"call": self.ring.id})
                event = Signal.FAULT
        self._sign_off()
        return memory.outcome

    def _sign_off(self) -> None:
        memory = self.dialogue.state
        details = dict(self.desk.details, language=memory.language, seconds=self._turns.now)
        for moment in self.timeline:
            if isinstance(moment.action, Verify):
                details["verdict_ms"] = round(1000 * moment.took)
        try:
            self.desk.visit.end(memory.account, memory.outcome, details)
        except PorteroError as error:
            log.error("call not noted: %s", error, extra={"call": self.ring.id})

    def _answer(self) -> Event:
        memory = self.dialogue.state
        memory.tied_account = self._site.repository.tied_to(self.ring.caller)
        _ = self.desk.members  # if they are due to be read again, better now than at a verdict
        self._turns.wait(self.desk.visit.wait())
        return Signal.DONE

    def _converse(self, event: Event) -> None:
        while True:
            for action in self.dialogue.handle(event):
                if isinstance(action, HangUp):
                    return
                start, clock, event = self._turns.now, time.perf_counter(), Signal.HANG_UP
                try:
                    event = self._perform(action)
                finally:
                    self._note(action, event, start, time.perf_counter() - clock)
                if isinstance(action, Verify | CheckCode) and event is not Signal.GRANTED:
                    self._turns.wait(_EVEN_PAUSE)

    def _perform(self, action: Action) -> Event:
        assert not isinstance(action, HangUp)
        memory = self.dialogue.state
        match action:
            case Say(prompts):
                if prompts:
                    self._turns.say(prompts)
                return Signal.DONE
            case Ask():
                answer = self._turns.ask(action, language(memory.language, memory.rules.folder))
                if isinstance(answer, Keyed | Signal):
                    return answer
                self.desk.utterances.append(answer)
                readings = tuple(reading.digits for reading in answer.recognition.readings)
                return Heard(len(self.desk.utterances) - 1, readings, answer.flaw)
            case Transfer():
                went = self._turns.transfer(self._handover(action))
                return Signal.DONE if went else Signal.REFUSED
        return self.desk.do(action)

    def _handover(self, transfer: Transfer) -> Handover:
        route = self.dialogue.state.route
        target, signed = str(route.agent), ""
        if transfer.to == "service":
            assert self.desk.granted
            target = str(route.service)
            signed = token.issue(
                self._site.repository, self.desk.granted.account, self.ring.id, target
            )
        return Handover(target, signed, route.transfer == "bridge")

    def _note(self, action: Action, event: Event, start: Seconds, took: Seconds) -> None:
        if action == Say(()):
            return
        state = self.dialogue.state.state
        details = dict(self.desk.details) if isinstance(action, Verify) else {}
        self.timeline.append(
            TimelineEntry(start, self._turns.now, state, action, event, took, details)
        )
        if details and event is not Signal.DOUBT:
            log.info("verdict %s", event, extra={"call": self.ring.id, "details": details})
        log.debug("%s: %r", state, event, extra={"call": self.ring.id})


def described(error: Exception) -> str:
    """A bug's kind and place. Its message is left out, as it could quote what a caller said."""
    if isinstance(error, PorteroError):
        return str(error)
    places = [f"{each.name}:{each.lineno}" for each in traceback.extract_tb(error.__traceback__)]
    return f"{type(error).__name__} in {' > '.join(places)}"
