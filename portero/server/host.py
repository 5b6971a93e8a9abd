"""What the HTTP routes need of a server."""

import threading
from typing import Any, Protocol

from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.auth.view import ConversationView
from portero.server.metrics import Metrics


class Host(Protocol):
    services: Services
    conversations: StoredConversations
    metrics: Metrics
    closing: threading.Event
    cores: int

    def answer(self, id: str, body: bytes, key: str) -> ConversationView:
        """`body` is an audio file, and `key` the request's Idempotency-Key."""

    def health(self) -> dict[str, Any]: ...
