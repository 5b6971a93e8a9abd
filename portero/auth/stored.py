"""Conversations that a program drives, one step at a time.

Each lies in the store between its steps, so any thread or host can take the next one. A step is one
transaction: what it does to the conversation and to the account is kept whole or not at all.
"""

import itertools
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress

from portero.accounts.record import Record
from portero.accounts.repository import Transaction
from portero.auth import token
from portero.auth.call_info import CallInfo
from portero.auth.conversation import Answer, Conversation, Output
from portero.auth.evidence import Engines
from portero.auth.progress import Progress
from portero.auth.request import Request
from portero.auth.services import Services
from portero.auth.view import ConversationView, question_of
from portero.codecs.audio import Audio, Seconds
from portero.dialogs.actions import Ask
from portero.dialogs.events import Signal
from portero.dialogs.state import DialogueState, Outcome
from portero.errors import ConversationOver, NoSuchConversation
from portero.languages.language import language

LIFE: Seconds = 600
"""From its start. One that is still open then is settled as a hang-up."""
KEPT: Seconds = 3600
"""For so long its outcome can be read."""
_CONVERSATIONS, _BY_ACCOUNT, _DUE = "conversation/", "conversation-of/", "conversation-due/"


class _Open(Record):
    """Dropped at the end, since it holds a voice and perhaps a new PIN."""

    state: DialogueState
    progress: Progress
    ask: Ask | None = None


class _Saved(Record):
    info: CallInfo
    started: float
    view: ConversationView
    open: _Open | None
    answered: tuple[str, ...] = ()
    """The keys of the answers so far."""


class StoredConversations:
    def __init__(self, services: Services, engines: Engines) -> None:
        self._services, self._engines, self._repository = services, engines, services.repository

    def start(self, request: Request) -> ConversationView:
        self._services.cohort.refresh()
        info = CallInfo(
            str(uuid.uuid4()), account=request.account, reference=request.reference or ""
        )
        view = ConversationView(id=info.id, reference=request.reference)

        def begin(transaction: Transaction) -> ConversationView:
            state, progress = request.beginning(self._services.settings, transaction)
            saved = _Saved(
                info=info,
                started=transaction.now,
                view=view,
                open=_Open(state=state, progress=progress),
            )
            for after in (LIFE, KEPT):
                transaction.entries.put(f"{_DUE}{transaction.now + after:015.3f}/{info.id}", b"due")
            if transaction.account(info.account):  # so that erasure finds it
                transaction.entries.put(_index_key(info), b"open")
            return self._step(transaction, saved, Conversation.start)[0].view

        return self._repository.write(info.id, begin)

    def get(self, id: str) -> ConversationView:
        return self._load(id).view

    def answer(self, id: str, audio: Audio, key: str = "") -> ConversationView:
        """An answer with the `key` of an earlier one is a repeated request, and changes nothing."""
        before = self._load(id)
        if key and key in before.answered:
            return before.view
        asked = _still_open(before)
        assert asked.ask
        spoken_in = language(asked.state.language, self._services.settings.dialogue.folder)
        evidence = self._engines.analyse(self._engines.utterance(audio, spoken_in), asked.ask)

        def step(transaction: Transaction) -> ConversationView:
            saved = self._load(id)
            if key and key in saved.answered:
                return saved.view
            if saved.answered != before.answered:
                raise ConversationOver(
                    f"conversation {id} was answered twice at once; read it again"
                )
            saved = saved.but(answered=(*saved.answered, key))
            return self._step(transaction, saved, lambda each: each.answer(evidence))[0].view

        return self._repository.write(id, step)

    def advance(self, id: str, answer: Answer) -> list[Output]:
        """For a live line, which has made the answer itself and plays what follows."""

        def step(transaction: Transaction) -> list[Output]:
            saved = self._load(id)
            saved = saved.but(answered=(*saved.answered, ""))
            return self._step(transaction, saved, lambda each: each.answer(answer))[1]

        return self._repository.write(id, step)

    def question(self, id: str) -> Ask:
        """What a live line that takes the conversation over is to ask first."""
        ask = _still_open(self._load(id)).ask
        assert ask
        return ask

    def expire(self) -> None:
        """Settle those that were left, and forget the old ones."""
        vault, now = self._repository.vault, self._repository.clock()
        keys = (key for key, _ in vault.sealed(_DUE))
        for key in list(itertools.takewhile(f"{_DUE}{now:015.3f}".__gt__, keys)):
            id = key.rpartition("/")[2]
            with suppress(ConversationOver):  # erased with its account
                if self._load(id).started + KEPT <= now:
                    vault.delete(_CONVERSATIONS + id)
            vault.delete(key)

    def _load(self, id: str) -> _Saved:
        def load(transaction: Transaction) -> _Saved:
            if (value := transaction.entries.get(_CONVERSATIONS + id)) is None:
                raise NoSuchConversation(f"there is no conversation {id}; start another")
            saved = _Saved.model_validate_json(value)
            if saved.open and transaction.now >= saved.started + LIFE:
                return self._step(transaction, saved, lambda each: each.answer(Signal.HANG_UP))[0]
            return saved

        return self._repository.write(id, load)

    def _step(
        self,
        transaction: Transaction,
        saved: _Saved,
        act: Callable[[Conversation], Iterable[Output]],
    ) -> tuple[_Saved, list[Output]]:
        now_open = _still_open(saved)
        conversation = Conversation(self._services, saved.info, now_open.state, now_open.progress)
        outputs = list(act(conversation))
        if ask := next((each for each in outputs if isinstance(each, Ask)), None):
            view = saved.view.but(ask=question_of(ask, self._services.settings.dialogue))
            saved = saved.but(view=view, open=now_open.but(ask=ask))
        else:
            conversation.settle(round(transaction.now - saved.started, 2))
            outcome = conversation.result().outcome
            signed = self._token(saved.info) if outcome is Outcome.GRANTED else None
            saved = saved.but(
                view=saved.view.but(ask=None, outcome=outcome, token=signed), open=None
            )
            transaction.entries.put(_index_key(saved.info), None)
        transaction.entries.put(_CONVERSATIONS + saved.info.id, saved.model_dump_json().encode())
        return saved, outputs

    def _token(self, info: CallInfo) -> str:
        audience = self._services.settings.route.service or "portero"
        return token.issue(self._repository, info.account, info, audience)


def _still_open(saved: _Saved) -> _Open:
    if saved.open is None:
        raise ConversationOver(
            f"conversation {saved.info.id} has ended, {saved.view.outcome}; start another"
        )
    return saved.open


def _index_key(info: CallInfo) -> str:
    return f"{_BY_ACCOUNT}{info.account}/{info.id}"
