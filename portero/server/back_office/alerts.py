"""Alerts: the right PIN in a voice that was not surely the owner's, or a code being guessed."""

from collections import defaultdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from portero.accounts.journal import alerts as journal
from portero.accounts.journal.alerts import Alert, Closing
from portero.accounts.journal.log import POSITION, caller_key
from portero.accounts.record import Details
from portero.server.back_office.explanations import Explanation, explain
from portero.server.back_office.office import After, CurrentOffice, Text

GROUPED = 1000
"""The most alerts that are grouped at once."""

router = APIRouter(prefix="/alerts", tags=["alerts"])

Grouping = Literal["account", "caller"]


class AlertSearch(BaseModel):
    closed: bool = False
    account: Text = ""
    caller: Text = ""
    after: After = ""
    limit: int = Field(50, ge=1, le=500)


class AlertView(BaseModel):
    id: str
    time: float
    call: str
    account: str
    caller: str
    details: Details
    explanation: Explanation | None
    closed: Closing | None


class Alerts(BaseModel):
    items: list[AlertView]
    next: str | None


class AlertGroup(BaseModel):
    accounts: list[str]
    callers: list[str]
    count: int
    impostors: int
    """How many are likely an impostor's, and not the owner's on a bad line."""
    first: float
    last: float


class AlertGroups(BaseModel):
    items: list[AlertGroup]
    next: str | None


class AlertsToClose(BaseModel, extra="forbid"):
    ids: list[Annotated[str, Field(pattern=f"^{POSITION}$")]] = Field(max_length=200)
    note: str


class Closed(BaseModel):
    closed: int
    """Those that someone else had closed already are not counted."""


@router.get("")
def alerts(office: CurrentOffice, query: Annotated[AlertSearch, Query()]) -> Alerts:
    """The open ones, or the closed ones. The newest first."""
    repository = office.repository("read")
    page = journal.search(
        repository,
        closed=query.closed,
        account=office.number(query.account),
        caller=query.caller.strip(),
        after=query.after,
        limit=query.limit,
    )
    views = (
        AlertView(id=it.position, explanation=explain(it.details), **dict(it)) for it in page.items
    )
    return Alerts(items=list(views), next=page.next)


@router.get("/groups")
def groups(
    office: CurrentOffice, by: Grouping = "account", after: Annotated[After, Query()] = ""
) -> AlertGroups:
    """The newest 1,000 open alerts, by account or by the caller's number. The largest first."""
    page = journal.search(office.repository("read"), after=after, limit=GROUPED)
    grouped: dict[str, list[Alert]] = defaultdict(list)
    for alert in page.items:
        grouped[alert.account if by == "account" else caller_key(alert.caller)].append(alert)
    items = [
        AlertGroup(
            accounts=sorted({each.account for each in group}),
            callers=sorted({each.caller for each in group} - {""}),
            count=len(group),
            impostors=sum(each.details.get("likely") != "owner_on_a_bad_line" for each in group),
            first=group[-1].time,
            last=group[0].time,
        )
        for group in sorted(grouped.values(), key=len, reverse=True)
    ]
    return AlertGroups(items=items, next=page.next)


@router.post("/close")
def close(office: CurrentOffice, chosen: AlertsToClose) -> Closed:
    """The note goes into each account's audit trail. A lock on the account stays."""
    repository = office.repository("investigate")
    return Closed(closed=journal.close(repository, office.who.name, chosen.ids, chosen.note))
