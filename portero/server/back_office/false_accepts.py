"""The site's measured false-accept rate in each language, kept for each day."""

from datetime import date

from portero.accounts.layout import FALSE_ACCEPTS
from portero.accounts.record import Record
from portero.accounts.repository import AccountRepository
from portero.auth.services import Services


class Estimate(Record):
    """From the trials of one language's voices against each other."""

    language: str
    voices: int
    rate: float
    low: float
    high: float
    """The 95% interval."""


class Measurement(Record):
    time: float
    estimates: tuple[Estimate, ...]
    """The highest rate first. A language with too few voices has none."""

    def of(self, language: str) -> Estimate | None:
        """With no language, the highest."""
        return next((each for each in self.estimates if language in ("", each.language)), None)


def measure(services: Services) -> None:
    """A server's chore, since it takes longer than a page may. A day keeps its last measurement."""
    services.cohort.refresh()
    reports = services.cohort.sample.site.reports(services.settings.decision.false_accept_rate)
    estimates = (
        Estimate(
            language=it.language,
            voices=it.voices,
            rate=it.false_accept_rate,
            low=it.low,
            high=it.high,
        )
        for it in sorted(reports, key=lambda it: -it.false_accept_rate)
        if (it.low, it.high) != (0, 1)
    )
    made = Measurement(time=services.repository.clock(), estimates=tuple(estimates))
    key, value = f"{FALSE_ACCEPTS}{date.fromtimestamp(made.time)}", made.model_dump_json().encode()
    services.repository.vault.transact(lambda entries: entries.put(key, value))


def between(repository: AccountRepository, first: date, last: date) -> dict[date, Measurement]:
    """In order. A day on which no server ran has none."""
    return {
        day: Measurement.model_validate_json(value)
        for key, value in repository.vault.items(FALSE_ACCEPTS, first.isoformat())
        if (day := date.fromisoformat(key.removeprefix(FALSE_ACCEPTS))) <= last
    }
