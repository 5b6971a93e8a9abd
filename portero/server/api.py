"""The HTTP API, for the operator's own systems."""

import hmac
import itertools
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated, Any, Protocol

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from portero.accounts.account import Summary
from portero.accounts.keys import Damaged
from portero.accounts.operators import NewAccount, Operator
from portero.accounts.record import AuditEntry
from portero.auth import token
from portero.auth.services import Services
from portero.config.fields import split_address
from portero.errors import NoSuchAccount, PorteroError, StoreDown
from portero.server.metrics import Metrics

LARGEST_BODY = 10_000
_OPEN = ("/health", "/ready", "/openapi.json")
_STATUS = {NoSuchAccount: 404, StoreDown: 503, Damaged: 500}

Number = Annotated[str, Path(pattern="^[0-9]{1,12}$")]


class Host(Protocol):
    services: Services
    metrics: Metrics

    def health(self) -> dict[str, Any]: ...


class AccountToAdd(BaseModel, extra="forbid"):
    number: str
    label: str = ""
    phone: str = ""


class IssuedCode(BaseModel):
    number: str
    code: str


def application(host: Host) -> FastAPI:
    app = FastAPI(title="Portero", version=version("portero"), docs_url=None, redoc_url=None)
    secret = host.services.settings.http.token
    assert secret

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Before any of the body is read."""
        given = request.headers.get("authorization", "").partition(" ")[2].encode()
        if request.url.path not in _OPEN and not hmac.compare_digest(
            given, secret.get_secret_value().encode()
        ):
            return JSONResponse(
                {"detail": "send the bearer token"}, 401, {"WWW-Authenticate": "Bearer"}
            )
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

    app.include_router(_guarded(host), dependencies=[Depends(HTTPBearer())])
    return app


def _guarded(host: Host) -> APIRouter:
    router, repository = APIRouter(), host.services.repository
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
    def call(call_id: Annotated[str, Path(pattern="^[0-9a-f]{16}$")]) -> AuditEntry:
        """How a call ended, for 30 days."""
        if (entry := repository.call(call_id)) is None:
            raise HTTPException(404, "no call with that id has ended")
        return entry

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
