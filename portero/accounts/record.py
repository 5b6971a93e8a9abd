"""What is kept about an account. Times are seconds since 1970."""

import hmac
import secrets
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

DAY = 86_400
UNUSED_LIFE = 3 * 365 * DAY

# Lock-out.
FAILURES = 5
FIRST_LOCK, LONGEST_LOCK = 60, 3600


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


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
    purpose: Literal["enrol", "reset"]
    secret: Secret
    expires: float
    guesses_left: int = 5

    def is_live(self, now: float) -> bool:
        return now < self.expires and self.guesses_left > 0


class Enrolment(Record):
    consented: float
    language: str
    pin: Secret
    name: bytes = Field(repr=False)
    voiceprint: bytes = Field(repr=False)
    first_fingerprints: tuple[bytes, ...] = Field(repr=False)
    """Of the enrolment's own takes, which are never dropped."""
    fingerprints: tuple[bytes, ...] = Field((), repr=False)
    last_used: float


class Lockout(Record):
    failures: int = 0
    alerts: int = 0
    """The failures that had the right PIN in the wrong voice. A grant does not clear them."""
    until: float = 0

    def counting(self, now: float) -> Self:
        """With one more attempt, taken for a failure until it proves otherwise."""
        beyond = self.failures + 1 - FAILURES
        until = now + min(FIRST_LOCK * 2 ** min(beyond, 16), LONGEST_LOCK) if beyond >= 0 else 0
        return self.but(failures=self.failures + 1, until=until)

    def refunding(self, counted: "Lockout") -> Self:
        """Without a stranger's attempt, or any lock that it brought on."""
        failures = max(self.failures - 1, self.alerts)
        lifted = failures < FAILURES or self.until == counted.until
        return self.but(failures=failures, until=0 if lifted else self.until)

    def alerted(self) -> Self:
        return self.but(alerts=self.alerts + 1, failures=max(self.failures, self.alerts + 1))

    def after_grant(self) -> Self:
        return self.but(failures=self.alerts, until=0)


class Summary(Record):
    """What an operator may see of an account."""

    number: str
    state: str
    label: str
    phone: str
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
    phone: str = ""
    """A caller's number that picks this account."""
    open: bool = False
    """Portero gave out the number, in an open enrolment."""
    created: float
    changed: float = 0
    erased: float = 0
    code: Code | None = None
    enrolment: Enrolment | None = None
    lockout: Lockout = Field(default_factory=Lockout)

    def live_enrolment(self, now: float) -> Enrolment | None:
        enrolment = self.enrolment
        return enrolment if enrolment and now < enrolment.last_used + UNUSED_LIFE else None

    def summary(self, now: float) -> Summary:
        return Summary(
            number=self.number,
            state=self.state(now),
            label=self.label,
            phone=self.phone,
            failures=self.lockout.failures,
            alerts=self.lockout.alerts,
            locked_until=self.lockout.until if now < self.lockout.until else None,
            code_expires=self.code.expires if self.code and self.code.is_live(now) else None,
            enrolled=self.enrolment.consented if self.enrolment else None,
            last_used=self.enrolment.last_used if self.enrolment else None,
        )

    def state(self, now: float) -> str:
        if self.live_enrolment(now):
            return "locked" if now < self.lockout.until else "enrolled"
        if self.code and self.code.is_live(now):
            return "awaiting enrolment"
        return "erased" if self.erased else "needs a code"


class Entry(Record):
    """A line of the audit trail. It never holds digits that a caller said or keyed."""

    time: float
    event: str
    account: str = ""
    by: str
    """A call's id, or who the operator was."""
    details: dict[str, str | float | bool | None] = {}
