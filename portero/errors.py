"""The errors that are not bugs. Each message says what happened, and what to do."""


class PorteroError(Exception):
    """Portero cannot do what was asked. The base of the others."""


class NoSuchAccount(PorteroError):
    def __init__(self, number: str) -> None:
        super().__init__(f"there is no account {number}; see `portero accounts list`")


class BadInput(PorteroError, ValueError):
    """An argument that cannot be used: a weak PIN, say, or a file that is not audio."""


class ConversationOver(PorteroError):
    """The conversation has an outcome already, or is not known."""


class StoreDown(PorteroError):
    """The store cannot be reached or written. The same request may work later."""
