"""How the site's calls have gone."""

from collections import Counter
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from portero.accounts.journal import counts
from portero.accounts.journal.counts import CallKind
from portero.dialogs.state import Outcome
from portero.server.back_office import false_accepts
from portero.server.back_office.false_accepts import Estimate
from portero.server.back_office.office import CurrentOffice, Text

router = APIRouter(tags=["calls"])

_OTHER_BUSINESS = (Outcome.ENROLLED, Outcome.PIN_CHANGED, Outcome.ERASED)


class OverviewQuery(BaseModel):
    days: int = Field(30, ge=1, le=366, description="Up to today, in the server's time zone.")
    language: Text = ""


class Totals(BaseModel):
    calls: int
    outcomes: dict[str, int]
    got_in: float | None
    """The share that were granted, of all but those that enrolled, changed a PIN or erased."""
    false_accepts: Estimate | None
    """As last measured in that time. Of several languages, the highest."""

    @classmethod
    def of(cls, kinds: Counter[CallKind], estimate: Estimate | None) -> "Totals":
        outcomes = Counter[str]()
        for kind, count in kinds.items():
            outcomes[kind.outcome] += count
        trying = outcomes.total() - sum(outcomes[each] for each in _OTHER_BUSINESS)
        got_in = outcomes[Outcome.GRANTED] / trying if trying else None
        return cls(calls=outcomes.total(), outcomes=outcomes, got_in=got_in, false_accepts=estimate)


class Overview(BaseModel):
    total: Totals
    days: dict[date, Totals]
    languages: dict[str, Totals]
    left_at: dict[str, dict[str, int]]
    """For the calls that did not get in: their last question, and then their outcome."""
    false_accept_target: float
    false_accepts_measured: float | None
    complete: bool
    """False while many calls have still to be counted, as after an upgrade or a restore."""


@router.get("/overview")
def overview(office: CurrentOffice, query: Annotated[OverviewQuery, Query()]) -> Overview:
    repository = office.repository("read")
    today = date.fromtimestamp(repository.clock())
    dates = [today - timedelta(ago) for ago in reversed(range(query.days))]
    counted, total, days = counts.between(repository, dates[0], today), Counter[CallKind](), {}
    measured = false_accepts.between(repository, dates[0], today)
    latest = next(reversed(measured.values()), None)
    for day in dates:
        kinds = counted.days.get(day, Counter[CallKind]())
        wanted = Counter({it: n for it, n in kinds.items() if query.language in ("", it.language)})
        days[day] = Totals.of(wanted, measured[day].of(query.language) if day in measured else None)
        total.update(wanted)
    languages: dict[str, Counter[CallKind]] = {}
    left_at: dict[str, Counter[str]] = {}
    for kind, count in total.most_common():
        languages.setdefault(kind.language, Counter())[kind] = count
        if kind.outcome not in (Outcome.GRANTED, *_OTHER_BUSINESS):
            left_at.setdefault(kind.last_step, Counter())[kind.outcome] += count
    for each in latest.estimates if latest else ():
        if query.language in ("", each.language):
            languages.setdefault(each.language, Counter())
    return Overview(
        total=Totals.of(total, latest.of(query.language) if latest else None),
        days=days,
        languages={
            code: Totals.of(kinds, latest.of(code) if latest and code else None)
            for code, kinds in languages.items()
        },
        left_at=dict(sorted(left_at.items(), key=lambda step: -step[1].total())),
        false_accept_target=office.services.settings.decision.false_accept_rate,
        false_accepts_measured=latest.time if latest else None,
        complete=counted.complete,
    )
