"""The errors that are not bugs. Each message says what happened, and what to do."""

import traceback


class PorteroError(Exception):
    """Portero cannot do what was asked. The base of the others."""


class NoSuchAccount(PorteroError):
    def __init__(self, number: str) -> None:
        super().__init__(f"there is no account {number}; see `portero accounts list`")


class BadInput(PorteroError, ValueError):
    """An argument that cannot be used: a weak PIN, say, or a file that is not audio."""


class ConversationOver(PorteroError):
    """The question that was answered is no longer open."""


class NoSuchConversation(ConversationOver):
    """It is over an hour old, or its account has been erased."""


class StoreDown(PorteroError):
    """The store cannot be reached or written. The same request may work later."""


def described(error: Exception) -> str:
    """A bug's kind and place. Its message is left out, as it could quote what a caller said."""
    if isinstance(error, PorteroError):
        return str(error)
    places = [f"{each.name}:{each.lineno}" for each in traceback.extract_tb(error.__traceback__)]
    return f"{type(error).__name__} in {' > '.join(places)}"
