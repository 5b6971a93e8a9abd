"""Portero checks a spoken PIN, and whose voice it is. docs/python.md is the guide to this API."""

from typing import TYPE_CHECKING

from portero.errors import BadInput, ConversationOver, NoSuchAccount, PorteroError, StoreDown

if TYPE_CHECKING:
    from portero.api import Comparison, Conversation, Portero, Question, Settings

__all__ = [
    "BadInput",
    "Comparison",
    "Conversation",
    "ConversationOver",
    "NoSuchAccount",
    "Portero",
    "PorteroError",
    "Question",
    "Settings",
    "StoreDown",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The API is imported on first use, so that commands and SIP workers start quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'portero' has no attribute {name!r}")
        from portero import api

        return getattr(api, name)
