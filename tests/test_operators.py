"""Labels, phones, suspensions and codes."""

import csv

import pytest

from portero.accounts.expiry import expire
from portero.accounts.operators import NewAccount
from portero.accounts.phones import stored_form
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.config.sources import load
from portero.errors import PorteroError
from tests.stores import change, enrol, events, operator
from tests.support import json_lines, portero

HOME, MOBILE = "+34910000001", "+34600000001"


@pytest.fixture
def site(clock):
    return AccountRepository.open(load(), clock)


def test_a_shared_phone_picks_no_account_until_only_one_has_it(repository):
    enrol(repository, "1", HOME)
    enrol(repository, "2")
    portero("accounts", "edit", "2", "--label", "Ana", "--phone", MOBILE, "--phone", HOME)
    assert (repository.tied_to(HOME), repository.tied_to(MOBILE)) == ("", "2")
    shown, *trail = json_lines(portero("accounts", "show", "2", "--json").stdout)
    assert (shown["label"], shown["phone"], shown["phones"]) == ("Ana", MOBILE, [MOBILE, HOME])
    assert trail[-1]["details"] == {"changed": "label phones"}
    portero("accounts", "edit", "1", "--phone", "")
    assert repository.tied_to(HOME) == "2"
    assert repository.existing("1").state(repository.clock()) == "enrolled"


@pytest.mark.parametrize(
    ("written", "country", "stored"),
    [
        ("+44 (0)20 7946 0123", None, "+442079460123"),
        ("0034 910 000 007", None, "+34910000007"),
        ("0034 910 000 007", "US", "+34910000007"),
        ("910 00 00 07", "ES", "+34910000007"),
        ("34910000007", "ES", "+34910000007"),
        ("06.39.98.00.07", "FR", "+33639980007"),
        ("02 1234 5678", "IT", "+390212345678"),
        ("(212) 555-0107 ext. 12", "US", "+12125550107"),
        ("204", None, "204"),
    ],
)
def test_a_phone_is_stored_as_e164(written, country, stored):
    assert stored_form(written, country) == stored


@pytest.mark.parametrize(
    ("written", "country", "fault"),
    [
        ("910 00 00 07", None, "set dialogue.country"),
        ("910 00 00 07", "UK", "not a country's code"),
        ("555-0107", "US", "not a phone number of US"),
        ("06 39 98 00 07", "US", "not a phone number of US"),
        ("212 555 WIFE", "US", "not a phone number"),
        ("+34 910 000", "ES", "not a phone number"),
        ("ask Ana", None, "not a phone number"),
    ],
)
def test_a_phone_that_could_never_match_is_refused(written, country, fault):
    with pytest.raises(PorteroError, match=fault):
        stored_form(written, country)


@pytest.mark.parametrize("stored", ["+33639980007", "33639980007", "0033639980007", "0639980007"])
def test_a_phone_as_format_1_kept_it_matches_a_caller_in_any_spelling(site, stored):
    enrol(site)
    change(site, "1001", phones=(stored,))
    assert site.tied_to(stored) == "1001"
    for caller in ("+33639980007", "33639980007", "0033639980007", "0639980007"):
        assert site.tied_to(caller, "FR") == "1001"
    for caller in ("+34639980007", "anonymous", "", "+"):
        assert site.tied_to(caller, "FR") == ""


def test_a_suspended_account_keeps_all_its_evidence(site, clock, tmp_path, monkeypatch):
    monkeypatch.setenv("PORTERO_RECORDINGS__FOLDER", str(tmp_path))
    monkeypatch.setenv("PORTERO_STORE__AUDIT_DAYS", "30")
    enrol(site)
    operator(site).reset_pin("1001")
    (recording := tmp_path / "a-1000--1001-.call").touch()
    portero("accounts", "suspend", "1001", "--reason", "case 7")
    assert (site.existing("1001").state(clock()), site.existing("1001").code) == ("suspended", None)
    for order in ("reset_pin", "code", "unlock", "edit"):
        with pytest.raises(PorteroError, match="suspended"):
            getattr(operator(site), order)("1001")
    trail, clock.ahead = events(site), 4 * 365 * DAY
    site.confirm_clock("test")
    expire(site, load())
    assert site.existing("1001").enrolment
    assert recording.exists()
    assert events(site) == trail
    clock.ahead = 0
    portero("accounts", "resume", "1001")
    assert site.existing("1001").state(clock()) == "enrolled"


def test_codes_that_ran_out_are_issued_again_in_bulk(site, clock, monkeypatch):
    monkeypatch.setenv("PORTERO_STORE__CODE_DAYS", "2")
    clock.ahead = -3 * DAY
    operator(site).add(NewAccount("1", "Ana"), NewAccount("2"), NewAccount("3"))
    clock.ahead = 0
    operator(site).suspend("2")
    operator(site).erase("3")
    enrol(site, "4")
    operator(site).add(NewAccount("5"))
    [row] = csv.DictReader(portero("accounts", "codes").stdout.splitlines())
    assert (row["account"], row["label"]) == ("1", "Ana")
    assert site.existing("1").code.secret.matches(row["code"])
    assert "issue 2 codes" in portero("accounts", "codes", "--replace", "--dry-run").stderr
    assert site.existing("1").code.secret.matches(row["code"])


def test_every_command_takes_a_number_without_its_leading_zeros(site, monkeypatch):
    enrol(site, "7")  # from before the site had a length
    monkeypatch.setenv("PORTERO_DIALOGUE__ACCOUNT_LENGTH", "5")
    enrol(site, "00310")
    for order in ("reset_pin", "add_occasion", "unlock", "suspend", "resume"):
        getattr(operator(site), order)("310")
    operator(site).edit("310", label="Ana")
    assert "Ana" in portero("accounts", "show", "310").stdout
    operator(site).erase("310")
    assert "account 00310" in portero("accounts", "code", "310").stderr
    operator(site).erase("7")
    assert [each.number for each in site.accounts()] == ["00310", "7"]
    assert events(site, "00310")[3:] == [
        *("code_issued", "code_issued", "unlocked", "suspended", "resumed", "edited", "erased"),
        "code_issued",
    ]


def test_show_says_why_the_last_attempt_was_denied_and_what_to_run(site):
    enrol(site)
    site.note("a-call", "denied", "1001", reason="voice_in_doubt", other_phone=True)
    said = portero("accounts", "show", "1001").stderr
    assert "a different phone" in said
    assert "portero accounts add-occasion 1001" in said
    site.note("a-call", "granted", "1001")
    assert not portero("accounts", "show", "1001").stderr
