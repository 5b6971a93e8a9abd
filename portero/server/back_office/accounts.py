"""One account at a time."""

import itertools
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from portero.accounts import trail
from portero.accounts.account import Summary
from portero.accounts.operators import NewAccount
from portero.accounts.phones import spellings
from portero.accounts.record import AuditEntry
from portero.accounts.vault import warn
from portero.server.back_office.explanations import Explanation, explain
from portero.server.back_office.office import Asking, Number, Text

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
def add(office: Asking, new: AccountToAdd) -> IssuedCode:
    operator, account = office.operator("assist"), NewAccount(*new.model_dump().values())
    [code] = operator.add(account)
    return IssuedCode(number=account.checked(office.services.settings.dialogue).number, code=code)


@router.get("")
def accounts(office: Asking, query: Annotated[AccountSearch, Query()]) -> list[Summary]:
    """In the order of their numbers as text. For the next page, pass the last as `after`."""
    repository = office.repository("read")
    found = repository.accounts(query.after and query.after + " ", warn)
    if query.phone:
        forms = spellings(query.phone.strip(), office.services.settings.dialogue.country)
        tied = (repository.vault.get(repository.phone_key(form)) or b"" for form in forms)
        numbers = sorted(set(b" ".join(tied).decode().split()))
        found = (repository.existing(number) for number in numbers if number > query.after)
    return [each.summary(repository.clock()) for each in itertools.islice(found, query.limit)]


@router.get("/{number}")
def account(office: Asking, number: Number) -> Summary:
    repository = office.repository("read")
    return repository.existing(number).summary(repository.clock())


@router.patch("/{number}")
def edit(office: Asking, number: Number, changes: AccountChanges) -> Summary:
    """What is left out stays as it is."""
    office.operator("assist").edit(number, label=changes.label, phones=changes.phones)
    return account(office, number)


@router.get("/{number}/audit")
def audit(office: Asking, number: Number) -> list[AuditEntry]:
    """The whole trail, the oldest first."""
    repository = office.repository("read")
    return list(repository.trail(repository.existing(number).number))


@router.get("/{number}/history")
def history(
    office: Asking,
    number: Number,
    after: Annotated[str, Query(pattern=f"^({trail.PLACE})?$")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> History:
    """The trail, the newest first. Each denial has its reason, and what to do, in plain words."""
    repository = office.repository("read")
    entries = trail.latest(repository, repository.existing(number).number, after)
    page = list(itertools.islice(entries, limit))
    return History(
        items=[
            Explained(**dict(it), explanation=explain(it.details) if _has_failed(it) else None)
            for _, it in page
        ],
        next=page[-1][0] if next(entries, None) else None,
    )


@router.post("/{number}/code")
def code(office: Asking, number: Number) -> IssuedCode:
    """A new code to enrol with."""
    return IssuedCode(number=number, code=office.operator("assist").code(number))


@router.post("/{number}/reset-pin")
def reset_pin(office: Asking, number: Number) -> IssuedCode:
    """A code for a forgotten PIN. The voice must still match."""
    return IssuedCode(number=number, code=office.operator("assist").reset_pin(number))


@router.post("/{number}/add-occasion")
def add_occasion(office: Asking, number: Number) -> IssuedCode:
    """A code with which an owner who is often refused adds a recording to their voiceprint."""
    return IssuedCode(number=number, code=office.operator("assist").add_occasion(number))


@router.post("/{number}/unlock", status_code=204)
def unlock(office: Asking, number: Number) -> None:
    office.operator("assist").unlock(number)


@router.post("/{number}/suspend", status_code=204)
def suspend(office: Asking, number: Number, grounds: Grounds | None = None) -> None:
    office.operator("suspend").suspend(number, grounds.reason if grounds else "")


@router.post("/{number}/resume", status_code=204)
def resume(office: Asking, number: Number, grounds: Grounds | None = None) -> None:
    office.operator("investigate").resume(number, grounds.reason if grounds else "")


@router.delete("/{number}", status_code=204)
def erase(office: Asking, number: Number) -> None:
    operator = office.operator("administer")
    try:
        operator.erase(number)
    finally:  # the record may be gone though its traces are not
        office.services.cohort.stale()


def _has_failed(entry: AuditEntry) -> bool:
    return entry.event in ("denied", "alert")
