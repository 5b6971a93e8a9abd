"""The console's routes, and what guards them."""

from collections.abc import Callable

from fastapi import APIRouter, Depends, HTTPException, Response

from portero.accounts.repository import AccountRepository
from portero.server.access import Identity
from portero.server.back_office.console import (
    account_pages,
    admin_pages,
    browser,
    call_pages,
    fraud_pages,
)
from portero.server.back_office.console.rendering import ConsoleRoute, redirect, templates
from portero.server.back_office.console.signing_in import SigningIn
from portero.server.back_office.office import BackOffice


def router(repository: AccountRepository, office_of: Callable[[Identity], BackOffice]) -> APIRouter:
    signing_in = SigningIn(repository, office_of)
    router = APIRouter(
        prefix="/console", route_class=ConsoleRoute, dependencies=[Depends(browser.check_csrf)]
    )
    signed_in = [Depends(signing_in.check_session)]

    @router.get("")
    def start() -> Response:
        return redirect("/console/")

    @router.get("/console.css")
    def style() -> Response:
        return Response(templates.get_template("console.css").render(), media_type="text/css")

    @router.get("/icon.svg")
    def icon() -> Response:
        return Response(templates.get_template("icon.svg").render(), media_type="image/svg+xml")

    signing_in.routes(router)
    for pages in (call_pages, account_pages, fraud_pages, admin_pages):
        router.include_router(pages.router, dependencies=signed_in)

    @router.get("/{rest:path}", dependencies=signed_in)
    def missing() -> None:
        raise HTTPException(404, "there is no such page")

    return router
