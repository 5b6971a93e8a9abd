"""Conversations over HTTP."""

import asyncio
from typing import Annotated, Literal

import anyio
from fastapi import APIRouter, Header, HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import ClientDisconnect

from portero.auth import request as requests
from portero.auth.call_info import LONGEST_REFERENCE
from portero.auth.view import ConversationView
from portero.codecs.audio import Seconds
from portero.errors import BadInput
from portero.server.access import requires
from portero.server.host import Host

LARGEST_AUDIO = 12_000_000
"""Bytes: a minute of 16-bit stereo at 48 kHz."""
MOST_ANSWERS = 32
"""In hand at once, or four a core if that is more. It bounds both the memory and the wait."""
_UPLOAD: Seconds = 30
_AUDIO_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class NewConversation(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"purpose": "verify", "account": "1001"}]}
    )

    purpose: Literal["verify", "enrol", "change_pin", "add_occasion", "menu"] = Field(
        description="`menu` is the whole telephone menu, which only a live line can run."
    )
    account: str | None = Field(None, description="For all but `menu`.")
    pin: str | None = Field(None, description="The new PIN, for `enrol` and `change_pin`.")
    consent: str | None = Field(
        None, description="For `enrol`: your name for the terms that the person agreed to."
    )
    code: str | None = Field(None, description="For `add_occasion`: the code from an operator.")
    caller: str | None = Field(
        None, pattern=r"^[\w+.-]{0,64}$", description="For `menu`: the caller's number."
    )
    language: str | None = None
    reference: str | None = Field(
        None,
        max_length=LONGEST_REFERENCE,
        description="Your own name for it. It goes into the token, the trail and the webhook.",
    )


def router(host: Host) -> APIRouter:
    router = APIRouter(dependencies=[requires(host, "converse")], tags=["conversations"])
    # Threads of their own, so that a rush of answers never holds up the other routes.
    engines, in_hand = anyio.CapacityLimiter(2 * host.cores), set[object]()
    most = max(MOST_ANSWERS, 4 * host.cores)

    @router.post("/conversations", status_code=201)
    def start(new: NewConversation) -> ConversationView:
        """Starting costs no attempt. It expires after ten minutes, as if the caller had hung up."""
        if host.closing.is_set():
            raise HTTPException(503, "this host is stopping; try again", {"Retry-After": "1"})
        return _start_menu(host, new) if new.purpose == "menu" else _start(host, new)

    @router.get("/conversations/{id}")
    def read(id: str) -> ConversationView:
        """For an hour from its start."""
        return host.conversations.get(id.lower())

    @router.post("/conversations/{id}/audio", openapi_extra=_AUDIO_BODY)
    async def answer(
        id: str,
        request: Request,
        idempotency_key: Annotated[str, Header(max_length=255)] = "",
    ) -> ConversationView:
        """The body is an audio file with the answer: up to 12 MB and 60 s, with 30 s of sound.

        A request with the `Idempotency-Key` of an earlier one changes nothing. Without that
        header, neither does one with the same body.
        """
        if len(in_hand) >= most:
            raise HTTPException(503, "too many answers at once; try again", {"Retry-After": "1"})
        in_hand.add(place := object())
        try:
            body = await _body(request)
            return await anyio.to_thread.run_sync(
                host.answer, id.lower(), body, idempotency_key, limiter=engines
            )
        finally:
            in_hand.remove(place)

    return router


def _start(host: Host, new: NewConversation) -> ConversationView:
    if new.caller is not None:
        raise BadInput(f"{new.purpose} takes no caller; leave it out")
    fields = new.model_dump(exclude={"account", "caller"})
    return host.conversations.start(requests.Request(account=new.account or "", **fields))


def _start_menu(host: Host, new: NewConversation) -> ConversationView:
    fields = new.model_dump(exclude={"purpose"}, exclude_none=True)
    if other := fields.keys() - {"caller", "language", "reference"}:
        raise BadInput(f"menu takes no {min(other)}; leave it out")
    if not (new.reference or "").isprintable():
        raise BadInput("reference should be printable")
    return host.conversations.start_menu(**fields)


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the audio file itself as the body, not a form")
    try:
        async with asyncio.timeout(_UPLOAD):
            return await request.body()
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"the audio did not arrive within {_UPLOAD} s") from None
