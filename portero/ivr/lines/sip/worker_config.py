"""How a worker is to be set up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Srtp: TypeAlias = Literal["off", "optional", "required"]

RTP_PORTS_A_CALL = 5


@dataclass(frozen=True)
class WorkerConfig:
    host: str = "127.0.0.1"
    port: int = 0
    public_host: str = "127.0.0.1"
    media_host: str = "127.0.0.1"
    public_media_host: str = "127.0.0.1"
    rtp_port: int = 0
    lines: int = 0
    allow: Sequence[str] = ()
    """The networks that may call. With none, the worker only dials out."""
    srtp: Srtp = "off"
    proxy: str = ""
    """Kamailio's HOST:PORT. With it, all SIP goes through there."""
    apology: str = field(default="", repr=False)
    """PCM in base 64, for callers whose server dies."""
    credentials: Sequence[str] = field(default=(), repr=False)
    """A user and a password, for whoever asks for them."""
    registration: dict[str, str] | None = None
    """The `uri` to register, the `registrar`, and perhaps a `contact`."""
    suspect: str = ""
    """The checksum of the last message that the worker before this one read, if it died of it."""
