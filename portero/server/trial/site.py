"""A site with one account, kept in memory."""

from contextlib import AbstractContextManager
from typing import Literal

from portero.accounts.operators import NewAccount, Operator
from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.auth.call_info import CallInfo
from portero.auth.evidence import Engines
from portero.auth.request import Request
from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.config.lines import ListenerSettings
from portero.config.settings import Settings
from portero.ivr.call import CallResult, Watch, run_call
from portero.ivr.lines.line import Line
from portero.ivr.lines.listener import StreamListener
from portero.ivr.lines.stream_calls import StreamCalls
from portero.ivr.lines.takeover import Takeovers
from portero.ivr.media import MediaResources
from portero.server.trial.line import TrialLine

ACCOUNT = "1001"


class TrialSite:
    def __init__(self, settings: Settings, address: str, engines: Engines | None = None) -> None:
        self._settings, self._media = settings, MediaResources.of(settings, engines)
        self._takeovers = self._empty()
        calls = StreamCalls(
            "try",
            lambda connection: TrialLine(address, settings.dialogue, self._start, connection),
            lambda *call: self._takeovers.take(*call),
        )
        listening = ListenerSettings(listen=address, calls=2)
        self._listener = StreamListener("try", listening, calls.answer, calls.interrupt)

    def running(self) -> AbstractContextManager[None]:
        return self._listener.running()

    def _start(self, purpose: Literal["enrol", "verify", "menu"], pin: str) -> str:
        if (
            purpose == "enrol"
        ):  # afresh, so that an earlier voiceprint is not taken for a stranger's
            takeovers = self._empty()
            request = Request("enrol", ACCOUNT, pin, consent="portero try")
            id, self._takeovers = takeovers.conversations.start(request).id, takeovers
            return id
        self._operator(self._takeovers.services).unlock(ACCOUNT)  # a friend may try again and again
        conversations = self._takeovers.conversations
        if purpose == "menu":
            return conversations.start_menu().id
        return conversations.start(Request("verify", ACCOUNT)).id

    def _empty(self) -> Takeovers:
        media, repository = self._media, AccountRepository(Vault.in_memory())
        services = Services(self._settings, repository, media.engines.verifier)
        self._operator(services).add(NewAccount(ACCOUNT))

        def run_menu(line: Line, info: CallInfo, watch: Watch) -> CallResult:
            return run_call(services, info, media.turns(line), watch=watch)

        return Takeovers(services, media, StoredConversations(services, media.engines), run_menu)

    def _operator(self, services: Services) -> Operator:
        return Operator(services.repository, self._settings, "try")
