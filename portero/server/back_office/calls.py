"""Finding calls, and what happened in one."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, Field

from portero.accounts.journal import calls as journal
from portero.accounts.journal.calls import Call
from portero.accounts.record import AuditEntry, Details
from portero.dialogs.state import Outcome
from portero.replay.timeline import Timeline, of_outline
from portero.server.back_office.explanations import Explanation, explain
from portero.server.back_office.office import After, CurrentOffice, Period, Text

router = APIRouter(prefix="/calls", tags=["calls"])

CallId = Annotated[str, Path(pattern="^[0-9a-f-]{16,36}$")]


class CallSearch(Period):
    outcome: Outcome | Literal[""] = ""
    account: Text = ""
    caller: Text = Field("", description="The number that it came from, in any usual spelling.")
    reference: Text = Field("", description="A program's reference, a SIP Call-ID, or the id.")
    after: After = ""
    limit: int = Field(50, ge=1, le=500)


class CallView(BaseModel):
    id: str
    time: float
    """When it ended."""
    account: str
    caller: str
    details: Details
    explanation: Explanation | None

    @classmethod
    def of(cls, call: Call) -> "CallView":
        return cls(id=call.call, explanation=explain(call.details), **dict(call))


class Calls(BaseModel):
    items: list[CallView]
    next: str | None


class CallStory(BaseModel):
    call: CallView
    timeline: Timeline


@router.get("")
def calls(office: CurrentOffice, query: Annotated[CallSearch, Query()]) -> Calls:
    """The newest first. A page may be short, or even empty, and still have a `next`."""
    repository, (since, until) = office.repository("read"), query.seconds()
    page = journal.search(
        repository,
        account=office.number(query.account),
        caller=query.caller.strip(),
        reference=query.reference.strip(),
        outcome=str(query.outcome),
        since=since,
        until=until,
        after=query.after,
        limit=query.limit,
    )
    return Calls(items=[CallView.of(each) for each in page.items], next=page.next)


@router.get("/{call_id}")
def call(office: CurrentOffice, call_id: CallId) -> AuditEntry:
    """How a call ended, for 30 days."""
    if (entry := office.repository("read").call(call_id)) is None:
        raise HTTPException(404, "no call with that id has ended")
    return entry


@router.get("/{call_id}/timeline")
def timeline(office: CurrentOffice, call_id: CallId) -> CallStory:
    """What was asked and how it went, without a digit that the caller said or keyed."""
    if (found := journal.by_id(office.repository("read"), call_id)) is None:
        raise HTTPException(404, "no call with that id has ended")
    told = of_outline(found.timeline, found.detail("language"), office.services.settings.dialogue)
    return CallStory(call=CallView.of(found), timeline=told)
