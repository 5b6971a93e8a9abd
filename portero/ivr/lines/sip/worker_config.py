"""How a worker is to be set up."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

LINES = 4
"""A worker's calls, as fixed when the pjsua2 wheel was compiled."""
RTP_PORTS = 20
ACCEPT, REFUSE = signal.SIGUSR2, signal.SIGUSR1
"""Signals that tell a worker what to do with new calls."""


@dataclass(frozen=True)
class WorkerConfig:
    host: str = "127.0.0.1"
    port: int = 0
    public_host: str = "127.0.0.1"
    media_host: str = "127.0.0.1"
    public_media_host: str = "127.0.0.1"
    rtp_port: int = 0
    allow: Sequence[str] = ()
    """The networks that may call. With none, the worker only dials out."""
    srtp: str = "off"
    apology: str = field(default="", repr=False)
    """PCM in base 64, for callers whose server dies."""
    registration: dict[str, str] | None = field(default=None, repr=False)
    connections: Sequence[int] = ()

    def nth(self, worker: int) -> Self:
        """With the media ports that follow those of so many other workers."""
        return replace(self, rtp_port=self.rtp_port and self.rtp_port + RTP_PORTS * worker)
