"""A line takes over a stored conversation, by its id."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from portero.auth.call_info import CallInfo
from portero.auth.conversation import Answer, Output, Pause, TaskDone
from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.codecs.audio import Seconds
from portero.dialogs.actions import Ask, Prompt, Say, Verify
from portero.dialogs.events import Signal
from portero.errors import PorteroError
from portero.ivr.call import Call, CallResult, Watch
from portero.ivr.lines.line import Line
from portero.ivr.lines.stream import StreamLine
from portero.ivr.media import MediaResources
from portero.ivr.timing import EVEN_PAUSE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Takeovers:
    services: Services
    media: MediaResources
    conversations: StoredConversations
    run_menu: Callable[[Line, CallInfo, Watch], CallResult]

    def take(self, line: StreamLine, id: str, address: str) -> str:
        """Returns the outcome, once it is stored: the peer asks for it as soon as the line ends."""
        info, ask = self.conversations.take_over(id.lower())
        log.info("call from %s", address, extra={"call": info.id})
        if ask:
            steps = _StoredSteps(self.conversations, info, ask)
            Call(self.services, steps, self.media.turns(line), line.show, real_time=True).run()
            view = self.conversations.get(info.id)
        else:
            result = self.run_menu(line, replace(info, address=address), line.show)
            view = self.conversations.end_menu(info.id, result.outcome, result.account)
        log.info("%s", view.outcome, extra={"call": info.id})
        return view.outcome or ""


class _StoredSteps:
    step = "taken_over"

    def __init__(self, conversations: StoredConversations, info: CallInfo, ask: Ask) -> None:
        self._conversations, self.info, self._first = conversations, info, ask
        self.language = ask.prompts[0].language
        self._is_open = True

    def start(self) -> Iterator[Output]:
        yield self._first

    def answer(self, answer: Answer) -> Iterator[Output]:
        if not self._is_open:
            return
        try:
            outputs = self._conversations.advance(self.info.id, answer)
        except PorteroError:
            if answer is not Signal.FAULT:
                raise
            outputs = [Say((Prompt(self.language, "apology"),))]  # it will expire
        self._is_open = any(isinstance(each, Ask) for each in outputs)
        # The whole step has run by now, and its time could tell the caller about the account.
        if self._is_open and not any(_is_verdict(each) for each in outputs):
            yield Pause(EVEN_PAUSE)
        yield from outputs

    def settle(self, seconds: Seconds) -> None:
        """Its last step has done that."""


def _is_verdict(output: Output) -> bool:
    """A call pauses after one anyway."""
    return isinstance(output, TaskDone) and isinstance(output.task, Verify)
