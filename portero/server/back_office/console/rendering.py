"""How a page is made, and what every reply of the console has."""

import time
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.exceptions import HTTPException as AnyHTTPException

from portero.errors import BadInput, NoSuchAccount, PorteroError, StoreDown
from portero.server.back_office.console import browser, words

REFUSALS = (PorteroError, HTTPException, ValidationError)
"""What a page shows above its form, for the operator to mend."""
_STATUS = {NoSuchAccount: 404, BadInput: 422, StoreDown: 503}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self';"
    " form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"/console/{path}?{urlencode(given)}".removesuffix("?")


templates = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(__package__), jinja2.PackageLoader("portero.replay", ".")]
    ),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"words": words, "link": link}
templates.filters |= {
    "when": lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}",
    "figure": "{:,}".format,
    "percent": lambda share: "–" if share is None else f"{share:.1%}",
    "rate": lambda share: f"{100 * share:.2g}%" if share >= 1e-6 else "0%",
    "sentence": words.sentence,
}


def page(request: Request, name: str, error: Exception | None = None, /, **values: Any) -> Response:
    status, problem = _described(error) if error else (200, "")
    office = getattr(request.state, "office", None)
    usual = {
        "request": request,
        "member": getattr(request.state, "member", None),
        "may": office.who.may if office else None,
        "csrf": browser.csrf_token(request.cookies.get(browser.SESSION, "")),
        "problem": problem,
        "notice": words.DONE.get(request.query_params.get("done", "")),
        "zone": time.strftime("%Z"),
    }
    text = templates.get_template(f"{name}.html").render(usual | values)
    return HTMLResponse(text, status, getattr(error, "headers", None))


def redirect(place: str, done: str = "") -> Response:
    """`done` is a key of `words.DONE`, so that no link can make the console say anything else."""
    return RedirectResponse(f"{place}?done={done}" if done else place, 303)


class ConsoleRoute(APIRoute):
    """Its errors are pages."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                response = await handle(request)
            except (*REFUSALS, AnyHTTPException, RequestValidationError) as error:
                response = page(request, "problem", error)
            response.headers.update(_HEADERS)
            return response

        return guarded


def _described(error: Exception) -> tuple[int, str]:
    if isinstance(error, AnyHTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError | ValidationError):
        return 422, "; ".join(f"{it['loc'][-1]}: {it['msg']}" for it in error.errors()[:3])
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 409)
    return status, str(error).partition("; see `portero")[0]
