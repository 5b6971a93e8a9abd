"""The pages of alerts and the watchlist."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from portero.errors import BadInput
from portero.server.back_office import alerts, watchlist
from portero.server.back_office.console.rendering import ConsoleRoute, page, redirect
from portero.server.back_office.office import After, CurrentOffice

router = APIRouter(route_class=ConsoleRoute)

Note = Annotated[str, Form()]


@router.get("/alerts")
def alerts_page(
    request: Request, office: CurrentOffice, query: Annotated[alerts.AlertSearch, Query()]
) -> Response:
    return page(request, "alerts", query=query, found=alerts.alerts(office, query))


@router.get("/alerts/by/{by}")
def groups_page(
    request: Request,
    office: CurrentOffice,
    by: alerts.Grouping,
    after: Annotated[After, Query()] = "",
) -> Response:
    found = alerts.groups(office, by, after)
    return page(request, "alert_groups", by=by, after=after, found=found, most=alerts.GROUPED)


@router.post("/alerts/close")
def close_alerts(
    office: CurrentOffice, ids: Annotated[list[str] | None, Form()] = None, note: Note = ""
) -> Response:
    if not ids:
        raise BadInput("no alert was ticked, so none was closed")
    alerts.close(office, alerts.AlertsToClose(ids=ids, note=note))
    return redirect("/console/alerts/by/account", "closed")


@router.get("/watchlist")
def watchlist_page(
    request: Request, office: CurrentOffice, after: Annotated[int, Query(ge=0)] = 0
) -> Response:
    return page(request, "watchlist", found=watchlist.voices(office, after))


@router.post("/watchlist/{voice}/{action}")
def change_voice(
    office: CurrentOffice,
    voice: watchlist.VoiceId,
    action: Literal["list", "unlist", "remove"],
    note: Note = "",
) -> Response:
    if action == "list":
        watchlist.list_voice(office, voice, watchlist.Listing(note=note))
    else:
        (watchlist.unlist_voice if action == "unlist" else watchlist.remove_voice)(office, voice)
    return redirect("/console/watchlist", action)
