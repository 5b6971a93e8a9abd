"""The pages of the overview and of calls."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from portero.errors import BadInput
from portero.server.back_office import calls, overview
from portero.server.back_office.console.charts import columns
from portero.server.back_office.console.rendering import ConsoleRoute, page
from portero.server.back_office.office import CurrentOffice

router = APIRouter(route_class=ConsoleRoute)


@router.get("/")
def overview_page(
    request: Request, office: CurrentOffice, query: Annotated[overview.OverviewQuery, Query()]
) -> Response:
    found = overview.overview(office, query)
    languages = office.services.settings.dialogue.languages
    chart = columns(found.days)
    return page(request, "overview", query=query, found=found, languages=languages, chart=chart)


@router.get("/calls")
def calls_page(
    request: Request, office: CurrentOffice, query: Annotated[calls.CallSearch, Query()]
) -> Response:
    try:
        return page(request, "calls", query=query, found=calls.calls(office, query))
    except BadInput as error:
        return page(request, "calls", error, query=query, found=None)


@router.get("/calls/{call_id}")
def call_page(request: Request, office: CurrentOffice, call_id: calls.CallId) -> Response:
    return page(request, "call", **dict(calls.timeline(office, call_id)))
