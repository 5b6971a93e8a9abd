"""The pages of accounts."""

import re
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from portero.accounts import trail
from portero.errors import BadInput, NoSuchAccount
from portero.server.back_office import accounts, alerts
from portero.server.back_office.console.rendering import REFUSALS, ConsoleRoute, page, redirect
from portero.server.back_office.office import BackOffice, CurrentOffice, Number, Text

router = APIRouter(prefix="/accounts", route_class=ConsoleRoute)

Typed = Annotated[str, Form()]
_PAGE = 50
_CODES = {
    "code": (accounts.code, "enrol"),
    "reset-pin": (accounts.reset_pin, "reset"),
    "add-occasion": (accounts.add_occasion, "occasion"),
}
Action = Literal[
    "code", "reset-pin", "add-occasion", "edit", "unlock", "suspend", "resume", "erase"
]


@router.get("")
def accounts_page(
    request: Request, office: CurrentOffice, find: Annotated[Text, Query()] = "", after: str = ""
) -> Response:
    """`find` is an account's number, or a phone."""
    if find.strip():
        with suppress(BadInput, NoSuchAccount):
            return redirect(_place(accounts.account(office, office.number(find)).number))
    query = accounts.AccountSearch(after=after, limit=_PAGE + 1, phone=find)
    found = accounts.accounts(office, query)
    more = found[_PAGE - 1].number if len(found) > _PAGE else None
    return page(request, "accounts", find=find, found=found[:_PAGE], more=more)


@router.get("/new")
def new_account_page(request: Request, office: CurrentOffice) -> Response:
    office.who.check("assist")
    return page(request, "new_account", number="", label="", phones="")


@router.post("/new")
def add(
    request: Request,
    office: CurrentOffice,
    number: Typed = "",
    label: Typed = "",
    phones: Typed = "",
) -> Response:
    office.who.check("assist")
    new = accounts.AccountToAdd(number=number.strip(), label=label, phones=_split(phones))
    try:
        return _code_page(request, office, accounts.add(office, new), "enrol")
    except REFUSALS as error:
        return page(request, "new_account", error, number=number, label=label, phones=phones)


@router.get("/{number}")
def account_page(
    request: Request,
    office: CurrentOffice,
    number: Number,
    after: Annotated[str, Query(pattern=f"^({trail.PLACE})?$")] = "",
) -> Response:
    return _account_page(request, office, number, after)


@router.post("/{number}/{action}")
def act(
    request: Request,
    office: CurrentOffice,
    number: Number,
    action: Action,
    label: Typed = "",
    phones: Typed = "",
    reason: Typed = "",
    confirm: Typed = "",
) -> Response:
    try:
        match action:
            case "edit":
                changes = accounts.AccountChanges(label=label, phones=list(_split(phones)))
                accounts.edit(office, number, changes)
            case "unlock":
                accounts.unlock(office, number)
            case "suspend":
                accounts.suspend(office, number, accounts.Grounds(reason=reason))
            case "resume":
                accounts.resume(office, number, accounts.Grounds(reason=reason))
            case "erase":
                if confirm.strip() != number:
                    raise BadInput("nothing was erased; type the account's number to confirm")
                accounts.erase(office, number)
            case _:
                issue, purpose = _CODES[action]
                return _code_page(request, office, issue(office, number), purpose)
    except REFUSALS as error:
        typed = {"label": label, "phones": phones} if action == "edit" else None
        return _account_page(request, office, number, "", error, typed)
    return redirect(_place(number), action)


def _account_page(
    request: Request,
    office: BackOffice,
    number: str,
    after: str,
    error: Exception | None = None,
    typed: dict[str, str] | None = None,
) -> Response:
    account, history = accounts.account(office, number), accounts.history(office, number, after)
    verdicts = (each for each in history.items if each.event in ("granted", "denied", "erased"))
    return page(
        request,
        "account",
        error,
        account=account,
        history=history,
        latest=None if after else next(verdicts, None),
        alerted=bool(alerts.alerts(office, alerts.AlertSearch(account=number, limit=1)).items),
        typed=typed,
    )


def _code_page(
    request: Request, office: BackOffice, issued: accounts.IssuedCode, purpose: str
) -> Response:
    """The reply to the form itself, since a code is never put in an address."""
    expires = accounts.account(office, issued.number).code_expires
    return page(request, "code", issued=issued, purpose=purpose, expires=expires)


def _split(phones: str) -> tuple[str, ...]:
    return tuple(re.split("[,;\n]", phones))


def _place(number: str) -> str:
    return f"/console/accounts/{number}"
