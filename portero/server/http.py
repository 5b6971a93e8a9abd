"""The HTTP API, for the operator's own systems."""

import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from portero.accounts.keys import Damaged
from portero.auth import token
from portero.config.fields import split_address
from portero.errors import NoSuchAccount, PorteroError, StoreDown
from portero.server.access import requires
from portero.server.back_office import routes as back_office
from portero.server.host import Host

LARGEST_BODY = 10_000
_STATUS = {NoSuchAccount: 404, StoreDown: 503, Damaged: 500}


def application(host: Host) -> FastAPI:
    app = FastAPI(title="Portero", version=version("portero"), docs_url=None, redoc_url=None)

    @app.middleware("http")
    async def limit_size(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Before any of the body is read."""
        if (
            "transfer-encoding" in request.headers
            or int(request.headers.get("content-length", 0)) > LARGEST_BODY
        ):
            return JSONResponse({"detail": f"send a Content-Length of at most {LARGEST_BODY}"}, 413)
        return await proceed(request)

    @app.exception_handler(PorteroError)
    def refuse(_: Request, error: PorteroError) -> Response:
        return JSONResponse({"detail": str(error)}, _STATUS.get(type(error), 409))

    @app.get("/health")
    def health() -> dict[str, Any]:
        """Answers as long as the server runs."""
        return host.health()

    @app.get("/ready")
    def ready(response: Response) -> dict[str, Any]:
        """503 unless a call would be answered and decided."""
        state = host.health()
        response.status_code = 200 if state["ready"] else 503
        return state

    app.include_router(_site_routes(host))
    app.include_router(back_office.router(host))
    return app


def _site_routes(host: Host) -> APIRouter:
    router, repository = APIRouter(dependencies=[requires(host, "read")]), host.services.repository

    @router.get("/token-key", response_class=PlainTextResponse)
    def token_key() -> str:
        """The public key that checks the tokens of granted calls."""
        return token.public_key(repository)

    @router.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        return Response(generate_latest(host.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router


@contextmanager
def serving(host: Host) -> Iterator[None]:
    settings = host.services.settings.http
    assert settings.listen
    configuration = uvicorn.Config(
        application(host),
        log_config=None,
        log_level="warning",
        limit_concurrency=200,
        timeout_graceful_shutdown=3,
        ssl_certfile=settings.tls.certificate if settings.tls else None,
        ssl_keyfile=settings.tls.key if settings.tls else None,
    )
    try:
        configuration.load()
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
