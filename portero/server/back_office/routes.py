"""The back office's routes: the API behind a token, and the console behind a session."""

import functools

from fastapi import APIRouter, Depends, Request

from portero.server.access import Bearer, identify
from portero.server.back_office import (
    accounts,
    alerts,
    audit,
    bulk,
    calls,
    overview,
    staff,
    watchlist,
)
from portero.server.back_office.console import routes as console
from portero.server.back_office.office import BackOffice
from portero.server.host import Host


def router(host: Host) -> APIRouter:
    office_of = functools.partial(BackOffice, host.services)

    def check_token(request: Request, given: Bearer) -> None:
        request.state.office = office_of(identify(host, given))

    router = APIRouter()
    for part in (accounts, bulk, calls, alerts, watchlist, overview, audit, staff):
        router.include_router(part.router, dependencies=[Depends(check_token)])
    router.include_router(
        console.router(host.services.repository, office_of), include_in_schema=False
    )
    return router
