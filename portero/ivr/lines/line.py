"""A line carries a call's audio and keys. Its frames are the call's only clock."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

from portero.codecs.audio import Audio

if TYPE_CHECKING:
    from portero.auth.conversation import Handover

Way: TypeAlias = Literal["rtp", "info", "tone"]


class HungUp(Exception):
    """The other end has gone."""


@dataclass(frozen=True)
class Key:
    key: str = field(repr=False)
    way: Way = "rtp"


class Hold(Enum):
    ON = auto()
    OFF = auto()


class Line(Protocol):
    def receive(self) -> Audio | Key | Hold:
        """Wait for the next 20 ms of audio, or whatever comes before it. Raises `HungUp`."""

    def play(self, audio: Audio) -> None:
        """Queue it, and return at once."""

    def stop_playback(self) -> None:
        """Drop what is queued."""

    def transfer(self, handover: "Handover") -> bool:
        """Returns when the call has left this line, or could not."""
