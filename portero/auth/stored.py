"""Conversations that a program starts, and drives one step at a time or hands to a line.

Each lies in the store between its steps, so any thread or host can take the next one. A step is one
transaction: what it does to the conversation and to the account is kept whole or not at all.
"""

import itertools
import re
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from portero.accounts.keys import Damaged
from portero.accounts.layout import CONVERSATIONS, CONVERSATIONS_DUE
from portero.accounts.repository import Transaction
from portero.accounts.vault import warn
from portero.auth import token
from portero.auth.call_info import CallInfo
from portero.auth.caller_voice import CallerVoice
from portero.auth.conversation import Answer, Conversation, Output
from portero.auth.evidence import Engines
from portero.auth.request import Request
from portero.auth.saved import OpenState, SavedConversation
from portero.auth.services import Services
from portero.auth.view import ConversationView, question_of
from portero.codecs.audio import Audio, Seconds
from portero.dialogs.actions import Ask
from portero.dialogs.events import Signal
from portero.dialogs.state import Outcome
from portero.engines.speaker.voiceprint import pooled
from portero.errors import BadInput, ConversationOver, NoSuchConversation
from portero.languages.language import language

LIFE: Seconds = 600
"""From its start. One that is still open then is settled as a hang-up."""
KEPT: Seconds = 3600
"""For so long its outcome can be read."""
_PROVEN = (Outcome.GRANTED, Outcome.ENROLLED, Outcome.PIN_CHANGED)

OnStep: TypeAlias = Callable[[Sequence[Output], str | None], None]
"""Gets the outputs of each step once it is stored, and the outcome if there is one."""


class StoredConversations:
    def __init__(
        self, services: Services, engines: Engines, on_step: OnStep = lambda *_: None
    ) -> None:
        self._services, self._engines, self._repository = services, engines, services.repository
        self._on_step = on_step

    def start(self, request: Request) -> ConversationView:
        request.check_fields()
        number = self._repository.number_of(request.account, self._services.settings.dialogue)
        request = replace(request, account=number)
        self._services.cohort.refresh()
        info = CallInfo(
            str(uuid.uuid4()), account=request.account, reference=request.reference or ""
        )

        def begin(transaction: Transaction) -> ConversationView:
            state, progress = request.beginning(self._services.settings, transaction)
            saved = _new(transaction, info).but(open=OpenState(state=state, progress=progress))
            if transaction.account(info.account):
                transaction.entries.put(saved.index_key, b"kept")
            return self._step(transaction, saved, Conversation.start)[0].view

        return self._repository.write(info.id, begin)

    def start_menu(
        self, *, caller: str = "", language: str = "", reference: str = ""
    ) -> ConversationView:
        """The whole telephone menu, which only a line can run."""
        offered = self._services.settings.dialogue.languages
        if language and language not in offered:
            raise BadInput(f"the site has no such language; choose from {', '.join(offered)}")
        info = CallInfo(str(uuid.uuid4()), caller=caller, language=language, reference=reference)
        return self._repository.write(info.id, lambda transaction: _new(transaction, info).view)

    def get(self, id: str) -> ConversationView:
        return self._load(id).view

    def answer(self, id: str, audio: Audio, key: str = "", digest: str = "") -> ConversationView:
        """An answer with the `key` of an earlier one is a repeated request, and changes nothing.

        `digest` stands for the audio, so that a key that is used again by mistake is refused.
        """
        before = self._load(id)
        if before.has_answer(key, digest):
            return before.view
        before.check_free()
        if not (before.open and before.open.ask):
            raise ConversationOver(f"conversation {id} is the menu; connect a line to it")
        spoken_in = language(before.open.state.language, self._services.settings.dialogue.folder)
        earlier = before.open.progress.speech
        caller = CallerVoice(self._engines.verifier, lambda: pooled(earlier))
        utterance = self._engines.utterance(audio, spoken_in)
        evidence = self._engines.analyse(utterance, before.open.ask, caller=caller)

        def step(transaction: Transaction) -> ConversationView:
            saved = self._load(id)
            if saved.has_answer(key, digest):
                return saved.view
            saved.check_free()
            if saved.answered != before.answered:
                raise ConversationOver(
                    f"conversation {id} was answered twice at once; read it again"
                )
            saved = saved.but(answered=(*saved.answered, (key, digest)))
            return self._step(transaction, saved, lambda each: each.answer(evidence))[0].view

        return self._repository.write(id, step)

    def take_over(self, id: str) -> tuple[CallInfo, Ask | None]:
        """Give it to one line, for good. Returns its question, or none if it is the menu."""

        def take(transaction: Transaction) -> tuple[CallInfo, Ask | None]:
            saved = self._load(id)
            saved.check_free()
            saved.but(on_a_line=True).put(transaction)
            return saved.info, saved.open.ask if saved.open else None

        return self._repository.write(id, take)

    def advance(self, id: str, answer: Answer) -> list[Output]:
        """For the line that has taken it over, and plays what follows."""

        def step(transaction: Transaction) -> list[Output]:
            return self._step(transaction, self._load(id), lambda each: each.answer(answer))[1]

        return self._repository.write(id, step)

    def end_menu(self, id: str, outcome: Outcome, number: str) -> ConversationView:
        """`number` is the account that the caller named."""

        def end(transaction: Transaction) -> ConversationView:
            saved = self._load(id)
            saved.check_not_over()
            saved = saved.but(info=replace(saved.info, caller=""))
            account = transaction.account(number) if outcome in _PROVEN else None
            if outcome not in _PROVEN:
                saved = self._ended(saved, outcome)
            elif account and account.enrolment and not account.suspended:
                saved = self._ended(saved.but(info=replace(saved.info, account=number)), outcome)
                saved = saved.but(view=saved.view.but(account=number))
                transaction.entries.put(saved.index_key, b"kept")
            else:  # erased or suspended during the goodbye
                saved = self._ended(saved, Outcome.INCOMPLETE)
            saved.put(transaction)
            return saved.view

        return self._repository.write(id, end)

    def expire(self) -> None:
        """Settle those that were left, and forget the old ones."""
        vault, now = self._repository.vault, self._repository.clock()
        keys = (key for key, _ in vault.sealed(CONVERSATIONS_DUE))
        for key in list(itertools.takewhile(_due(now).__gt__, keys)):
            id, done = key.rpartition("/")[2], [key]
            try:
                if (saved := self._load(id)).started + KEPT <= now + 1:
                    done += [CONVERSATIONS + id, saved.index_key]
            except NoSuchConversation:  # erased with its account
                pass
            except Damaged as damage:
                warn(damage)
                done.append(CONVERSATIONS + id)
            vault.delete(*done)

    def _load(self, id: str) -> SavedConversation:
        def load(transaction: Transaction) -> SavedConversation:
            is_id = re.fullmatch("[0-9a-f-]{36}", id)
            if not (value := is_id and transaction.entries.get(CONVERSATIONS + id)):
                raise NoSuchConversation("there is no conversation with that id; start another")
            saved = SavedConversation.model_validate_json(value)
            if saved.view.outcome or transaction.now < saved.started + LIFE:
                return saved
            if saved.open:
                return self._step(transaction, saved, lambda each: each.answer(Signal.HANG_UP))[0]
            return self._ended(saved, Outcome.INCOMPLETE)

        return self._repository.write(id, load)

    def _step(
        self,
        transaction: Transaction,
        saved: SavedConversation,
        act: Callable[[Conversation], Iterable[Output]],
    ) -> tuple[SavedConversation, list[Output]]:
        saved.check_not_over()
        assert saved.open
        conversation = Conversation(
            self._services, saved.info, saved.open.state, saved.open.progress
        )
        outputs = list(act(conversation))
        if ask := next((each for each in outputs if isinstance(each, Ask)), None):
            view = saved.view.but(ask=question_of(ask, self._services.settings.dialogue))
            saved = saved.but(view=view, open=saved.open.but(ask=ask))
        else:
            conversation.settle(round(transaction.now - saved.started, 2))
            saved = self._ended(saved, conversation.result().outcome)
        saved.put(transaction)
        transaction.entries.afterwards.append(lambda: self._on_step(outputs, saved.view.outcome))
        return saved, outputs

    def _ended(self, saved: SavedConversation, outcome: Outcome) -> SavedConversation:
        info, signed = saved.info, None
        if outcome is Outcome.GRANTED:
            audience = self._services.settings.route.service or "portero"
            signed = token.issue(self._repository, info.account, info, audience)
        return saved.but(view=saved.view.but(ask=None, outcome=outcome, token=signed), open=None)


def _new(transaction: Transaction, info: CallInfo) -> SavedConversation:
    view = ConversationView(id=info.id, reference=info.reference or None)
    saved = SavedConversation(info=info, started=transaction.now, view=view)
    saved.put(transaction)
    for after in (LIFE, KEPT):
        transaction.entries.put(f"{_due(transaction.now + after)}/{info.id}", b"due")
    return saved


def _due(time: float) -> str:
    return f"{CONVERSATIONS_DUE}{time:015.3f}"
