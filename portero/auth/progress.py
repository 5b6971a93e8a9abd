"""What an authenticator has gathered so far. It can be stored, so that any host can go on."""

import base64
from typing import Annotated

from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator

from portero.accounts.account import Purpose
from portero.accounts.call_accounts import AttemptRecord, Penalty
from portero.accounts.record import Details, Record
from portero.auth.outline import OutlineEntry
from portero.engines.freshness import is_fresh
from portero.engines.speaker.voiceprint import SpeakerStats


def _loaded(value: SpeakerStats | str) -> SpeakerStats:
    return SpeakerStats.load(base64.b64decode(value)) if isinstance(value, str) else value


Stats = Annotated[
    SpeakerStats,
    PlainValidator(_loaded),
    PlainSerializer(lambda stats: base64.b64encode(stats.dump()).decode(), str),
]


class Attempt(Record):
    """An attempt that has been opened, and not yet settled."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    record: AttemptRecord
    opened: float
    utterance_score: float | None
    pin: Stats | None
    answers: tuple[Stats, ...] = ()
    reuse: tuple[float, ...] = ()
    """For each utterance, the evidence that it has been heard before."""
    remembered: bytes = b""
    """The PIN's fingerprint, if the account has been given it already."""
    pin_withdrawn: bool = False
    least_penalty: Penalty = Penalty.NONE
    """That of any PIN which was withdrawn. Only a grant lifts it."""

    @property
    def fresh(self) -> bool:
        return is_fresh(self.reuse)

    @property
    def speech(self) -> list[SpeakerStats]:
        return [self.pin, *self.answers] if self.pin else list(self.answers)


class Progress(Record):
    model_config = ConfigDict(frozen=False)

    consent: str | None = None
    """The terms that a trusted program says were agreed to. A caller hears the notice instead."""
    started: float = 0
    outline: list[OutlineEntry] = Field(default_factory=list)
    codes: dict[Purpose, str] = Field(default_factory=dict)
    """The valid code that the caller gave, under its purpose."""
    attempt: Attempt | None = None
    granted: AttemptRecord | None = None
    name: bytes = b""
    takes: list[Stats] = Field(default_factory=list)
    fingerprints: list[bytes] = Field(default_factory=list)
    """Of all that was said since they were last stored with an account."""
    details: Details = Field(default_factory=dict)
    """The scores and reasons behind the last verdict."""

    @property
    def speech(self) -> list[SpeakerStats]:
        """What the caller has said, so far as it is kept."""
        return self.attempt.speech if self.attempt else self.takes
