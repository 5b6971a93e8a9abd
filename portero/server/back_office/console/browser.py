"""What a browser holds: its session, its guard against forged requests, and who has used it."""

import hashlib
import hmac
import secrets

from fastapi import HTTPException, Request, Response

from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository

SESSION = "portero_session"
"""Before sign-in it holds a random value, from which the sign-in form's CSRF token is made."""
_KNOWN_FOR = 365 * DAY


def csrf_token(session: str) -> str:
    return hmac.digest(session.encode(), b"csrf", "sha256").hex()


async def check_csrf(request: Request) -> None:
    if request.method in ("GET", "HEAD"):
        return
    session, given = request.cookies.get(SESSION, ""), (await request.form()).get("csrf")
    # The header also stops a neighbouring site that can set this one's cookies.
    from_here = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    matches = hmac.compare_digest(str(given).encode(errors="replace"), csrf_token(session).encode())
    if not (session and from_here and matches):
        raise HTTPException(403, "that form was out of date, or from another site; load it again")


def set_cookie(
    request: Request, response: Response, name: str, value: str, life: int | None = None
) -> None:
    """The origin shows HTTPS even where a proxy has ended it."""
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(name, value, life, path="/console", secure=secure, httponly=True)


def known_as(request: Request, repository: AccountRepository, name: str) -> str:
    """This browser's own id, if that person has signed in from it."""
    id, _, proof = request.cookies.get(_cookie_of(name), "").partition(".")
    return id if hmac.compare_digest(proof.encode(), _proof(repository, name, id).encode()) else ""


def make_known(
    request: Request, response: Response, repository: AccountRepository, name: str
) -> None:
    id = secrets.token_hex(12)
    value = f"{id}.{_proof(repository, name, id)}"
    set_cookie(request, response, _cookie_of(name), value, _KNOWN_FOR)


def _cookie_of(name: str) -> str:
    return f"portero_known_{hashlib.sha256(name.encode()).hexdigest()[:2]}"  # a desk may be shared


def _proof(repository: AccountRepository, name: str, id: str) -> str:
    return repository.alias(f"browser {id} of {name}")
