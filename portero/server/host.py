"""What the HTTP routes need of a server."""

import threading
from typing import Any, Protocol

from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.server.metrics import Metrics


class Host(Protocol):
    services: Services
    conversations: StoredConversations
    metrics: Metrics
    closing: threading.Event

    def health(self) -> dict[str, Any]: ...
