"""The HTTP API, for the operator's own systems."""

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from portero.accounts.keys import Damaged
from portero.auth import token
from portero.config.fields import split_address
from portero.errors import BadInput, NoSuchAccount, NoSuchConversation, PorteroError, StoreDown
from portero.server import conversation_routes
from portero.server.access import requires
from portero.server.back_office import routes as back_office
from portero.server.host import Host
from portero.server.jobs import ProcessLost
from portero.server.limits import BodyLimit, ConnectionLimit

_STATUS = {
    NoSuchAccount: 404,
    NoSuchConversation: 404,
    BadInput: 422,
    StoreDown: 503,
    ProcessLost: 503,
    Damaged: 500,
}


def application(host: Host) -> FastAPI:
    app = FastAPIOffline(
        title="Portero",
        version=version("portero"),
        summary="Checks a spoken PIN, and whose voice it is.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call swagger.io
    )
    app.add_middleware(BodyLimit)

    @app.exception_handler(PorteroError)
    def refuse(_: Request, error: PorteroError) -> Response:
        statuses = (status for kind, status in _STATUS.items() if isinstance(error, kind))
        return _refusal(next(statuses, 409), str(error))

    @app.exception_handler(RequestValidationError)
    def explain(_: Request, error: RequestValidationError) -> Response:
        """Without the input that FastAPI would quote, which may hold a PIN."""
        kept = ("type", "loc", "msg")
        return _refusal(422, [{key: each[key] for key in kept} for each in error.errors()])

    app.include_router(conversation_routes.router(host))
    app.include_router(back_office.router(host))
    app.include_router(_site_routes(host))
    return app


def _refusal(status: int, detail: object) -> Response:
    """In ASCII, since a lone surrogate has no UTF-8."""
    return Response(json.dumps({"detail": detail}), status, media_type="application/json")


def _site_routes(host: Host) -> APIRouter:
    router, repository = APIRouter(tags=["site"]), host.services.repository

    @router.get("/health")
    def health() -> dict[str, Any]:
        """Answers as long as the server runs."""
        return host.health()

    @router.get("/ready")
    def ready(response: Response) -> dict[str, Any]:
        """503 unless a call would be answered and decided."""
        state = host.health()
        response.status_code = 200 if state["ready"] else 503
        return state

    @router.get("/.well-known/jwks.json")
    def key_set() -> dict[str, list[dict[str, str]]]:
        """The public keys that check tokens. A token names its key by `kid`."""
        return token.key_set(repository)

    @router.get(
        "/token-key",
        response_class=PlainTextResponse,
        dependencies=[requires(host, "read", "converse")],
    )
    def token_key() -> str:
        """The public half of the key that signs tokens now, in PEM."""
        return token.public_key(repository)

    @router.get("/metrics", response_class=PlainTextResponse, dependencies=[requires(host, "read")])
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(host.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router


@contextmanager
def serving(host: Host) -> Iterator[None]:
    settings = host.services.settings.http
    assert settings.listen
    configuration = uvicorn.Config(
        application(host),
        http=ConnectionLimit,
        ws="none",
        log_config=None,
        log_level="warning",
        timeout_graceful_shutdown=3,
        ssl_certfile=settings.tls.certificate if settings.tls else None,
        ssl_keyfile=settings.tls.key if settings.tls else None,
    )
    configuration.load()
    try:
        listener = socket.create_server(split_address(settings.listen))
    except OSError as error:
        raise PorteroError(f"http: cannot serve on {settings.listen}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    server = uvicorn.Server(configuration)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
