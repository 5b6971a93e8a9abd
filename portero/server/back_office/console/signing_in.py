"""Signing in and out, and changing one's password."""

import logging
import re
import secrets
from collections.abc import Callable
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, HTTPException, Request, Response

from portero.accounts import sessions
from portero.accounts.repository import AccountRepository
from portero.accounts.staff import SHORTEST_PASSWORD, Staff, StaffMember
from portero.errors import BadInput
from portero.server.access import Identity
from portero.server.back_office.console import browser
from portero.server.back_office.console.rendering import REFUSALS, page, redirect
from portero.server.back_office.console.sign_in_limiter import SignInLimiter
from portero.server.back_office.office import BackOffice

Typed = Annotated[str, Form(max_length=2000)]

log = logging.getLogger(__name__)


class SigningIn:
    def __init__(
        self, repository: AccountRepository, office_of: Callable[[Identity], BackOffice]
    ) -> None:
        self._repository, self._office_of = repository, office_of
        self._limiter = SignInLimiter(repository.clock)

    def routes(self, router: APIRouter) -> None:
        router.get("/sign-in")(self.sign_in_form)
        router.post("/sign-in")(self.sign_in)
        router.post("/sign-out")(self.sign_out)
        router.get("/password")(self.password_form)
        router.post("/password")(self.change_password)

    def check_session(self, request: Request) -> None:
        """A dependency of every page but these."""
        if self._member(request).temporary:
            raise HTTPException(303, headers={"Location": "/console/password"})

    def sign_in_form(self, request: Request, then: str = "") -> Response:
        return self._sign_in_page(request, then)

    def sign_in(
        self, request: Request, name: Typed = "", password: Typed = "", then: Typed = ""
    ) -> Response:
        try:
            member = self._check(request, name.strip().lower(), password)
        except REFUSALS as error:
            return self._sign_in_page(request, then, name, error)
        is_ours = re.fullmatch(r"/console/[\w/%?=&+.:@-]*", then, re.ASCII)
        return self._begin(request, member, redirect(then if is_ours else "/console/"))

    def sign_out(self, request: Request) -> Response:
        sessions.end(self._repository, request.cookies[browser.SESSION])
        return redirect("/console/sign-in")

    def password_form(self, request: Request) -> Response:
        self._member(request)
        return page(request, "password", shortest=SHORTEST_PASSWORD)

    def change_password(
        self, request: Request, old: Typed = "", new: Typed = "", again: Typed = ""
    ) -> Response:
        member = self._member(request)
        try:
            if new != again or new == old:
                raise BadInput("type the same new password twice, and not the one that you have")
            member = self._check(request, member.name, old, "your present password is not that")
            member = Staff(self._repository, member.signature).change_password(member, new)
        except REFUSALS as error:
            return page(request, "password", error, shortest=SHORTEST_PASSWORD)
        return self._begin(request, member, redirect("/console/", "password"))

    def _member(self, request: Request) -> StaffMember:
        member = sessions.member_of(self._repository, request.cookies.get(browser.SESSION, ""))
        if member is None:
            here = f"{request.url.path}?{request.url.query}".removesuffix("?")
            then = f"?then={quote(here)}" if request.method == "GET" else ""
            raise HTTPException(303, headers={"Location": f"/console/sign-in{then}"})
        request.state.member = member
        request.state.office = self._office_of(Identity(member.signature, member.role))
        return member

    def _check(
        self, request: Request, name: str, password: str, wrong: str = "wrong name or password"
    ) -> StaffMember:
        staff = Staff(self._repository)
        member, address = staff.get(name), _address(request)
        who = (name, member and member.secret and member.secret.salt)  # so a reset clears the count
        known = browser.known_as(request, self._repository, name)

        def is_right() -> bool:
            return staff.by_password(name, password) == member is not None

        if self._limiter.check(who, address, known, is_right) and member:
            return member
        # A name that is nobody's may be a password, typed in the wrong box.
        log.warning("console: wrong password for %s from %s", member and name, address)
        raise HTTPException(403, wrong)

    def _begin(self, request: Request, member: StaffMember, response: Response) -> Response:
        sessions.end(self._repository, request.cookies[browser.SESSION])
        secret = sessions.begin(self._repository, member, _address(request))
        browser.set_cookie(request, response, browser.SESSION, secret)
        browser.make_known(request, response, self._repository, member.name)
        return response

    def _sign_in_page(
        self, request: Request, then: str, name: str = "", error: Exception | None = None
    ) -> Response:
        session = request.cookies.get(browser.SESSION) or secrets.token_urlsafe(32)
        csrf = browser.csrf_token(session)
        response = page(request, "sign_in", error, then=then, name=name, csrf=csrf)
        if not request.cookies.get(browser.SESSION):
            browser.set_cookie(request, response, browser.SESSION, session)
        return response


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
