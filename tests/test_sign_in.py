"""What guards the console."""

import re

import pytest
from fastapi import HTTPException

from portero.accounts import sessions
from portero.accounts.repository import AccountRepository
from portero.accounts.staff import Staff
from portero.accounts.vault import Vault
from portero.server.back_office.console import (
    account_pages,
    admin_pages,
    call_pages,
    fraud_pages,
)
from portero.server.back_office.console.browser import SESSION
from portero.server.back_office.console.sign_in_limiter import SignInLimiter
from tests.office import PASSWORD, Visitor, person, site
from tests.stores import enrol, events


@pytest.fixture
def repository(clock):
    """Its time stands still until a test moves it."""
    return AccountRepository(Vault.in_memory(), lambda: 1_800_000_000 + clock.ahead)


@pytest.fixture
def app(repository):
    return site(repository)


def signed_in(app, repository, role):
    visitor = Visitor(app)
    secret = sessions.begin(repository, person(repository, role), "")
    visitor.cookies.set(SESSION, secret, "testserver.local", "/console")
    return visitor


def test_every_page_needs_a_session_and_every_form_its_token(app, repository):
    admin, stranger = signed_in(app, repository, "administrator"), Visitor(app)
    for pages in (account_pages, admin_pages, call_pages, fraud_pages):
        for route in pages.router.routes:
            path = re.sub(r"{\w+}", "1", route.path)
            if "GET" in route.methods:
                reply = stranger.get(f"/console{path}")
            else:
                reply = stranger.submit(path[1:])
                assert admin.post(f"/console{path}", data={"csrf": "0"}).status_code == 403
            assert reply.url.path == "/console/sign-in", path
            assert reply.headers["content-security-policy"].startswith("default-src 'none'")
    assert admin.get("/accounts").status_code == 401


def test_a_form_from_another_site_or_beyond_the_role_changes_nothing(app, repository):
    enrol(repository)
    desk, before = signed_in(app, repository, "help-desk"), events(repository)
    assert desk.submit("accounts/1001/erase", confirm="1001").status_code == 403
    assert desk.submit("operators", name="x", role="fraud", kind="token").status_code == 403
    desk.headers["Sec-Fetch-Site"] = "same-site"
    assert desk.submit("accounts/1001/unlock").status_code == 403
    assert events(repository) == before
    desk.headers["Sec-Fetch-Site"] = "same-origin"
    assert desk.submit("accounts/1001/unlock").status_code == 200
    assert events(repository) == [*before, "unlocked"]


@pytest.mark.parametrize("how", ["revoke", "reset", "sign out", "idle", "old"])
def test_a_session_ends(how, app, repository, clock):
    visitor = signed_in(app, repository, "fraud")
    assert visitor.is_in()
    if how == "sign out":
        visitor.submit("sign-out")
    elif how == "idle":
        clock.ahead = sessions.IDLE + 1
    elif how == "old":
        for clock.ahead in range(0, sessions.LIFE, sessions.IDLE // 2):
            assert visitor.is_in()
        clock.ahead = sessions.LIFE + 1
    else:
        getattr(Staff(repository), how)("fraud")
    assert not visitor.is_in()


def test_a_stranger_who_guesses_waits_and_the_owners_own_browser_does_not(app, repository, clock):
    person(repository, "fraud")
    own, stranger = Visitor(app), Visitor(app)
    assert own.sign_in("Fraud", then="//example.com/").url == "http://testserver/console/"
    own.submit("sign-out")
    statuses = [stranger.sign_in("fraud", guess).status_code for guess in (*"12345", PASSWORD)]
    assert statuses == [403] * 5 + [429]
    assert own.sign_in("fraud", then="/console/calls").url.path == "/console/calls"
    clock.ahead += 61
    assert stranger.sign_in("fraud").status_code == 200


def test_guesses_from_many_addresses_are_limited_too(repository, clock):
    limiter, checked = SignInLimiter(repository.clock), []
    for clock.ahead in range(600):
        for address in range(10):
            try:
                limiter.check("fraud", f"{clock.ahead}.{address}", "", lambda: checked.append(1))
            except HTTPException as refusal:
                assert int(refusal.headers["Retry-After"]) <= 10
    assert len(checked) == 30 + 59


@pytest.mark.parametrize(
    "path",
    [
        "calls?since=yesterday",
        "calls?until=9999-12-31",
        "calls?since=2027-02-01&until=2027-01-01",
        "calls?account=%00",
        "calls?after=..",
        "calls/" + "a" * 16,
        "accounts/404",
        "accounts?after=x",
        "alerts/by/colour",
        "?days=0",
        "nothing",
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(path, app, repository):
    reply = signed_in(app, repository, "read-only").get(f"/console/{path}")
    assert reply.status_code in (404, 422)
    assert re.search('role="alert">[^<]{10}', reply.text)
