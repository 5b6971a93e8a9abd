"""The time that a site has seen pass. Things are destroyed by this, and not by the clock alone.

The clock is read at least every few hours. A small step is believed, and a jump is not: it may be
a wrong clock. A site that really was off for long catches up, by a day in every ten.
"""

from typing import Self

from portero.accounts.record import DAY, Record

TICK = 3600
"""Seconds between the readings that are stored."""
LONGEST_STEP = 4 * DAY
"""A site may be off for a long weekend."""
_CATCHING_UP = 1.1


class SiteTime(Record):
    seen: float
    """The clock's last reading."""
    confirmed: float
    """The latest time that is known to have come."""
    behind: tuple[float, float, float] | None = None
    """The lowest and highest readings of a clock that was set back, and the confirmed time then."""

    @classmethod
    def certain(cls, now: float) -> Self:
        return cls(seen=now, confirmed=now)

    def at(self, now: float) -> Self:
        """After another reading of the clock."""
        if now < self.confirmed - LONGEST_STEP:
            low, high, _ = self.behind or (now, now, 0)
            return self.but(seen=now, behind=(min(low, now), max(high, now), self.confirmed))
        if now <= self.confirmed + LONGEST_STEP:
            return self.but(seen=now, confirmed=max(now, self.confirmed))
        step = now - self.seen
        believed = _CATCHING_UP * step if 0 < step <= LONGEST_STEP else 0
        return self.but(seen=now, confirmed=min(now, self.confirmed + believed))

    def has_passed(self, since: float, seconds: float) -> bool:
        """Whether so long has surely gone by since a reading of the clock."""
        if self.behind and self.behind[0] - TICK <= since <= self.behind[1] + TICK:
            since = self.behind[2]
        return since + seconds < min(self.seen, self.confirmed)

    @property
    def doubt(self) -> str:
        """What to tell an operator, if the clock is not believed."""
        days = (self.seen - self.confirmed) / DAY
        if abs(days) * DAY <= LONGEST_STEP:
            return ""
        return (
            f"The clock is {abs(days):.0f} days {'ahead of' if days > 0 else 'behind'} the time"
            " that this site has seen pass, and things expire only by the earlier of the two. Set"
            " the clock; or, if it is right, run `portero accounts confirm-clock`"
        )
