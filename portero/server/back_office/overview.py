"""How the site's calls have gone."""

from collections import Counter
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from portero.accounts.journal import counts
from portero.accounts.journal.counts import CallKind
from portero.dialogs.state import Outcome
from portero.engines.speaker.site import ThresholdReport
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

    @classmethod
    def of(cls, kinds: Counter[CallKind]) -> "Totals":
        outcomes = Counter[str]()
        for kind, count in kinds.items():
            outcomes[kind.outcome] += count
        trying = outcomes.total() - sum(outcomes[each] for each in _OTHER_BUSINESS)
        got_in = outcomes[Outcome.GRANTED] / trying if trying else None
        return cls(calls=outcomes.total(), outcomes=outcomes, got_in=got_in)


class Overview(BaseModel):
    total: Totals
    days: dict[date, Totals]
    languages: dict[str, Totals]
    left_at: dict[str, dict[str, int]]
    """For the calls that did not get in: their last question, and then their outcome."""
    false_accept_target: float
    threshold: ThresholdReport
    """The latest, whatever the days and the language."""
    threshold_measured: float
    complete: bool
    """False while many calls have still to be counted, as after an upgrade or a restore."""


@router.get("/overview")
def overview(office: CurrentOffice, query: Annotated[OverviewQuery, Query()]) -> Overview:
    repository = office.repository("read")
    today = date.fromtimestamp(repository.clock())
    dates = [today - timedelta(ago) for ago in reversed(range(query.days))]
    counted, total, days = counts.between(repository, dates[0], today), Counter[CallKind](), {}
    for day in dates:
        kinds = counted.days.get(day, Counter[CallKind]())
        wanted = Counter({it: n for it, n in kinds.items() if query.language in ("", it.language)})
        days[day] = Totals.of(wanted)
        total.update(wanted)
    languages: dict[str, Counter[CallKind]] = {}
    left_at: dict[str, Counter[str]] = {}
    for kind, count in total.most_common():
        languages.setdefault(kind.language, Counter())[kind] = count
        if kind.outcome not in (Outcome.GRANTED, *_OTHER_BUSINESS):
            left_at.setdefault(kind.last_step, Counter())[kind.outcome] += count
    measured, report = office.threshold.get()
    return Overview(
        total=Totals.of(total),
        days=days,
        languages={code: Totals.of(kinds) for code, kinds in languages.items()},
        left_at=dict(sorted(left_at.items(), key=lambda step: -step[1].total())),
        false_accept_target=office.services.settings.decision.false_accept_rate,
        threshold_measured=measured,
        threshold=report,
        complete=counted.complete,
    )
