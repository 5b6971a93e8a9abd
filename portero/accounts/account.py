"""What is kept about an account."""

import hmac
import secrets
from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from portero.accounts.lockout import Lockout
from portero.accounts.record import DAY, Record

UNUSED_LIFE = 3 * 365 * DAY
MOST_GUESSES = 1000
"""Wrong guesses that a code survives. With ten digits, that gives one chance in ten million."""

Purpose: TypeAlias = Literal["enrol", "reset", "occasion"]


class Secret(Record):
    """Digits that can be checked, and not read back."""

    key: bytes = Field(repr=False)
    digest: bytes = Field(repr=False)
    length: int

    @classmethod
    def of(cls, digits: str) -> Self:
        key = secrets.token_bytes(32)
        return cls(key=key, digest=hmac.digest(key, digits.encode(), "sha256"), length=len(digits))

    def matches(self, digits: str) -> bool:
        return hmac.compare_digest(hmac.digest(self.key, digits.encode(), "sha256"), self.digest)


class Code(Record):
    purpose: Purpose
    secret: Secret
    expires: float
    wrong_guesses: int = 0

    def is_live(self, now: float) -> bool:
        return now < self.expires and self.wrong_guesses < MOST_GUESSES


class Enrolment(Record):
    consented: float
    language: str
    pin: Secret
    name: bytes = Field(repr=False)
    voiceprint: bytes = Field(repr=False)
    first_fingerprints: tuple[bytes, ...] = Field(repr=False)
    """Those of the enrolment's own takes. Unlike later ones, they are never dropped."""
    fingerprints: tuple[bytes, ...] = Field((), repr=False)
    last_used: float
    snr: float | None = None
    """The signal-to-noise ratio of its takes, in dB."""
    caller: str = ""
    """The alias of the number that it was made from."""


class Summary(Record):
    """What an operator may see of an account."""

    number: str
    state: str
    label: str
    phone: str
    """The first of the phones."""
    phones: tuple[str, ...]
    failures: int
    alerts: int
    locked_until: float | None
    code_expires: float | None
    enrolled: float | None
    last_used: float | None


class Account(Record):
    version: Literal[1] = 1
    number: str
    label: str = ""
    phones: tuple[str, ...] = ()
    """Callers' numbers that pick this account, unless another account has them too."""
    suspended: bool = False
    """An operator has barred it: every call is denied, and nothing of it expires."""
    open: bool = False
    """Portero gave out the number, in an open enrolment."""
    created: float
    changed: float = 0
    """Grows with every change, even if the clock goes back. A restore compares it."""
    erased: float = 0
    code: Code | None = None
    enrolment: Enrolment | None = None
    lockout: Lockout = Field(default_factory=Lockout)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: object) -> object:
        if isinstance(stored, dict) and stored.get("phone"):
            return stored | {"phones": (stored["phone"],)}
        return stored

    @property
    def is_blank(self) -> bool:
        """Erased, and not taken into use again."""
        return bool(self.erased and not (self.enrolment or self.code or self.label or self.phones))

    def live_enrolment(self, now: float) -> Enrolment | None:
        """None if it has gone unused too long. Only `expiry` deletes it: the clock may be wrong."""
        enrolment = self.enrolment
        return enrolment if enrolment and now < enrolment.last_used + UNUSED_LIFE else None

    def summary(self, now: float) -> Summary:
        return Summary(
            number=self.number,
            state=self.state(now),
            label=self.label,
            phone=self.phones[0] if self.phones else "",
            phones=self.phones,
            failures=self.lockout.count(now),
            alerts=self.lockout.lasting(now),
            locked_until=self.lockout.until if now < self.lockout.until else None,
            code_expires=self.code.expires if self.code and self.code.is_live(now) else None,
            enrolled=self.enrolment.consented if self.enrolment else None,
            last_used=self.enrolment.last_used if self.enrolment else None,
        )

    def state(self, now: float) -> str:
        if self.suspended:
            return "suspended"
        if self.live_enrolment(now):
            return "locked" if now < self.lockout.until else "enrolled"
        if self.code and self.code.is_live(now):
            return "awaiting enrolment"
        return "erased" if self.erased and not self.enrolment else "needs a code"
