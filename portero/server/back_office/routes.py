"""The back office's routes."""

import itertools
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel

from portero.accounts.account import Summary
from portero.accounts.operators import NewAccount, Operator
from portero.accounts.record import AuditEntry
from portero.server.access import requires
from portero.server.host import Host

Number = Annotated[str, Path(pattern="^[0-9]{1,12}$")]


class AccountToAdd(BaseModel, extra="forbid"):
    number: str
    label: str = ""
    phone: str = ""


class IssuedCode(BaseModel):
    number: str
    code: str


def router(host: Host) -> APIRouter:
    router, repository = (
        APIRouter(dependencies=[requires(host, "administer")]),
        host.services.repository,
    )
    operator = Operator(repository, host.services.settings, "api")

    @router.post("/accounts", status_code=201)
    def add(new: AccountToAdd) -> IssuedCode:
        [code] = operator.add(NewAccount(new.number, new.label, new.phone))
        return IssuedCode(number=new.number, code=code)

    @router.get("/accounts")
    def accounts(
        after: Annotated[str, Query(pattern="^[0-9]{0,12}$")] = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> list[Summary]:
        """In the order of their numbers as text. For the next page, pass the last as `after`."""
        page = itertools.islice(repository.accounts(after and after + " "), limit)
        return [account.summary(repository.clock()) for account in page]

    @router.get("/accounts/{number}")
    def account(number: Number) -> Summary:
        return repository.existing(number).summary(repository.clock())

    @router.get("/accounts/{number}/audit")
    def audit(number: Number) -> list[AuditEntry]:
        return list(repository.trail(repository.existing(number).number))

    @router.post("/accounts/{number}/code")
    def code(number: Number) -> IssuedCode:
        return IssuedCode(number=number, code=operator.code(number))

    @router.post("/accounts/{number}/reset-pin")
    def reset_pin(number: Number) -> IssuedCode:
        return IssuedCode(number=number, code=operator.reset_pin(number))

    @router.post("/accounts/{number}/unlock", status_code=204)
    def unlock(number: Number) -> None:
        operator.unlock(number)

    @router.delete("/accounts/{number}", status_code=204)
    def erase(number: Number) -> None:
        operator.erase(number)
        host.services.cohort.stale()

    @router.get("/calls/{call_id}")
    def call(call_id: Annotated[str, Path(pattern="^[0-9a-f-]{16,36}$")]) -> AuditEntry:
        """How a call ended, for 30 days."""
        if (entry := repository.call(call_id)) is None:
            raise HTTPException(404, "no call with that id has ended")
        return entry

    return router
