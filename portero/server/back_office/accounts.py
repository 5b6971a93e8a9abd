"""One account at a time."""

import itertools
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from portero.accounts import trail
from portero.accounts.account import Summary
from portero.accounts.new_account import NewAccount, padded
from portero.accounts.record import AuditEntry
from portero.accounts.vault import warn
from portero.server.back_office.explanations import Explanation, explain
from portero.server.back_office.office import CurrentOffice, Number, Text

router = APIRouter(prefix="/accounts", tags=["accounts"])


class AccountSearch(BaseModel):
    after: str = Field("", pattern="^[0-9]{0,12}$", description="The last page's last number.")
    limit: int = Field(100, ge=1, le=1000)
    phone: Text = Field("", description="Only the accounts that have it.")


class AccountToAdd(BaseModel, extra="forbid"):
    number: str
    label: str = ""
    phone: str = ""
    phones: tuple[str, ...] = Field((), description="More of them.")


class AccountChanges(BaseModel, extra="forbid"):
    label: str | None = None
    phones: list[str] | None = Field(None, description="In place of all that it has.")


class Grounds(BaseModel, extra="forbid"):
    reason: str = Field("", description="For the audit trail.")


class IssuedCode(BaseModel):
    number: str
    code: str


class Explained(AuditEntry):
    explanation: Explanation | None
    """Of a denial or an alert."""


class History(BaseModel):
    items: list[Explained]
    next: str | None


@router.post("", status_code=201)
def add(office: CurrentOffice, new: AccountToAdd) -> IssuedCode:
    [code] = office.operator("assist").add(NewAccount(*new.model_dump().values()))
    return IssuedCode(number=padded(new.number, office.services.settings.dialogue), code=code)


@router.get("")
def accounts(office: CurrentOffice, query: Annotated[AccountSearch, Query()]) -> list[Summary]:
    """In the order of their numbers as text. For the next page, pass the last as `after`."""
    repository = office.repository("read")
    found = repository.accounts(query.after and query.after + " ", warn)
    if query.phone:
        country = office.services.settings.dialogue.country
        numbers = sorted(repository.with_phone(query.phone.strip(), country))
        found = (repository.existing(number) for number in numbers if number > query.after)
    return [each.summary(repository.clock()) for each in itertools.islice(found, query.limit)]


@router.get("/{number}")
def account(office: CurrentOffice, number: Number) -> Summary:
    repository = office.repository("read")
    return repository.existing(office.number(number)).summary(repository.clock())


@router.patch("/{number}")
def edit(office: CurrentOffice, number: Number, changes: AccountChanges) -> Summary:
    """What is left out stays as it is."""
    office.operator("assist").edit(number, label=changes.label, phones=changes.phones)
    return account(office, number)


@router.get("/{number}/audit")
def audit(office: CurrentOffice, number: Number) -> list[AuditEntry]:
    """The whole trail, the oldest first."""
    return list(office.repository("read").trail(account(office, number).number))


@router.get("/{number}/history")
def history(
    office: CurrentOffice,
    number: Number,
    after: Annotated[str, Query(pattern=f"^({trail.PLACE})?$")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> History:
    """The trail, the newest first. Each denial has its reason, and what to do, in plain words."""
    entries = trail.latest(office.repository("read"), account(office, number).number, after)
    page = list(itertools.islice(entries, limit))
    return History(
        items=[
            Explained(**dict(it), explanation=explain(it.details) if _has_failed(it) else None)
            for _, it in page
        ],
        next=page[-1][0] if next(entries, None) else None,
    )


@router.post("/{number}/code")
def code(office: CurrentOffice, number: Number) -> IssuedCode:
    """A new code to enrol with."""
    return IssuedCode(number=office.number(number), code=office.operator("assist").code(number))


@router.post("/{number}/reset-pin")
def reset_pin(office: CurrentOffice, number: Number) -> IssuedCode:
    """A code for a forgotten PIN. The voice must still match."""
    return IssuedCode(
        number=office.number(number), code=office.operator("assist").reset_pin(number)
    )


@router.post("/{number}/add-occasion")
def add_occasion(office: CurrentOffice, number: Number) -> IssuedCode:
    """A code with which an owner who is often refused adds a recording to their voiceprint."""
    return IssuedCode(
        number=office.number(number), code=office.operator("assist").add_occasion(number)
    )


@router.post("/{number}/unlock", status_code=204)
def unlock(office: CurrentOffice, number: Number) -> None:
    office.operator("assist").unlock(number)


@router.post("/{number}/suspend", status_code=204)
def suspend(office: CurrentOffice, number: Number, grounds: Grounds | None = None) -> None:
    office.operator("suspend").suspend(number, grounds.reason if grounds else "")


@router.post("/{number}/resume", status_code=204)
def resume(office: CurrentOffice, number: Number, grounds: Grounds | None = None) -> None:
    office.operator("investigate").resume(number, grounds.reason if grounds else "")


@router.delete("/{number}", status_code=204)
def erase(office: CurrentOffice, number: Number) -> None:
    operator = office.operator("administer")
    try:
        operator.erase(number)
    finally:  # the record may be gone though its traces are not
        office.services.cohort.stale()


def _has_failed(entry: AuditEntry) -> bool:
    return entry.event in ("denied", "alert")
