"""A conversation as it lies in the store between its steps."""

from portero.accounts.layout import CONVERSATIONS, CONVERSATIONS_OF
from portero.accounts.record import Record
from portero.accounts.repository import Transaction
from portero.auth.call_info import CallInfo
from portero.auth.progress import Progress
from portero.auth.view import ConversationView
from portero.dialogs.actions import Ask
from portero.dialogs.state import DialogueState
from portero.errors import BadInput, ConversationOver


class OpenState(Record):
    """Dropped at the end, since it holds a voice and perhaps a new PIN."""

    state: DialogueState
    progress: Progress
    ask: Ask | None = None


class SavedConversation(Record):
    info: CallInfo
    started: float
    view: ConversationView
    open: OpenState | None = None
    """The menu has none: its line keeps the state."""
    answered: tuple[tuple[str, str], ...] = ()
    """The key and the digest of each answer so far."""
    on_a_line: bool = False

    @property
    def index_key(self) -> str:
        """By it the account's erasure finds the conversation."""
        return f"{CONVERSATIONS_OF}{self.info.account}/{self.info.id}"

    def put(self, transaction: Transaction) -> None:
        transaction.entries.put(CONVERSATIONS + self.info.id, self.model_dump_json().encode())

    def has_answer(self, key: str, digest: str) -> bool:
        earlier = dict(self.answered).get(key) if key else None
        if earlier not in (None, digest):
            raise BadInput("that key came with other audio before; use a new key for each answer")
        return earlier is not None

    def check_not_over(self) -> None:
        if outcome := self.view.outcome:
            raise ConversationOver(
                f"conversation {self.info.id} has ended, {outcome}; start another"
            )

    def check_free(self) -> None:
        self.check_not_over()
        if self.on_a_line:
            raise ConversationOver(f"a line has taken conversation {self.info.id} over")
