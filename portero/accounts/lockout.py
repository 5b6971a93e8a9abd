"""The count of an account's failed attempts, and the lock that it brings on."""

from typing import Self

from portero.accounts.record import DAY, Record

FAILURES = 5
FIRST_LOCK, LONGEST_LOCK = 60, 3600
DOUBT_LIFE = 30 * DAY
"""An owner who often calls on a bad line must not end up locked at every slip."""


class Lockout(Record):
    failures: int = 0
    """This count includes the alerts, and does not include the doubts."""
    alerts: int = 0
    """The failures that had the right PIN in another voice. A grant does not clear them."""
    doubts: tuple[float, ...] = ()
    """When the right PIN came in a doubtful voice. A grant does not clear these either."""
    until: float = 0

    def count(self, now: float) -> int:
        return self.failures + len(self._recent_doubts(now))

    def lasting(self, now: float) -> int:
        """The failures that a grant does not clear."""
        return self.after_grant().count(now)

    def counting(self, now: float) -> Self:
        """With one more attempt, taken for a failure until it proves otherwise."""
        beyond = self.count(now) + 1 - FAILURES
        until = now + min(FIRST_LOCK * 2 ** min(beyond, 16), LONGEST_LOCK) if beyond >= 0 else 0
        return self.but(failures=self.failures + 1, until=until)

    def refunding(self, counted: "Lockout", now: float) -> Self:
        """Without the attempt that led to `counted`, or any lock that it brought on."""
        without = self._less_one()
        lifted = without.count(now) < FAILURES or self.until == counted.until
        return without.but(until=0) if lifted else without

    def alerted(self) -> Self:
        """The attempt that was counted is kept as an alert."""
        return self.but(alerts=self.alerts + 1, failures=max(self.failures, self.alerts + 1))

    def doubted(self, now: float) -> Self:
        """The attempt that was counted is kept as a doubt."""
        return self._less_one().but(doubts=(*self._recent_doubts(now), now))

    def after_grant(self) -> Self:
        return self.but(failures=self.alerts, until=0)

    def _less_one(self) -> Self:
        return self.but(failures=max(self.failures - 1, self.alerts))

    def _recent_doubts(self, now: float) -> list[float]:
        return [time for time in self.doubts if now < time + DOUBT_LIFE]
