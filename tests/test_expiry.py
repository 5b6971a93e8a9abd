"""What time removes, and what a wrong clock must not."""

import os

import pytest

from portero.accounts import backup, erasure
from portero.accounts.account import Secret
from portero.accounts.expiry import expire
from portero.accounts.integrity import check_site
from portero.accounts.layout import CALLS
from portero.accounts.operators import NewAccount
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.accounts.watchlist import Watchlist
from portero.config.sources import load
from portero.errors import PorteroError
from tests.stores import change, enrol, enrolment, events, format_1_site, note, operator
from tests.support import portero

YEAR = 365 * DAY


@pytest.fixture
def site(tmp_path, monkeypatch, clock):
    monkeypatch.setenv("PORTERO_RECORDINGS__FOLDER", str(tmp_path))
    return AccountRepository.open(load(), clock)


def call(site, name):
    """Leaves what a call does: an audit entry, a note and a recording. Says which are there."""
    entry = note(site, name, "1001")
    site.write("test", lambda transaction: transaction.put(CALLS + name, entry))
    (recording := load().recordings.folder / f"{name}-1001-.call").touch()
    os.utime(recording, (site.clock(),) * 2)
    return lambda: (name in events(site), bool(site.call(name)), recording.exists())


def run_for(site, days):
    settings = load()
    for _ in range(days // 3):
        site.clock.ahead += 3 * DAY
        expire(site, settings)


def test_a_site_that_runs_normally_expires_each_thing_in_its_time(site):
    enrol(site)
    kept = call(site, "first")
    run_for(site, 27)
    assert kept() == (True, True, True)
    run_for(site, 6)
    assert kept() == (True, False, False)
    run_for(site, 3 * 365 - 36)
    assert site.existing("1001").enrolment
    run_for(site, 6)
    assert site.existing("1001").enrolment is None
    assert events(site) == ["added", "code_issued", "enrolled", "first", "expired"]


def test_a_watched_voice_goes_in_its_time_though_the_watchlist_is_off(site):
    Watchlist(site, days=10).note_attack(None, b"a voiceprint", "1001", "a-call")
    run_for(site, 9)
    assert list(site.vault.sealed("watch/voice/"))
    run_for(site, 3)
    assert not list(site.vault.sealed("watch/voice/"))


def test_starts_with_the_clock_four_years_ahead_destroy_nothing(site, clock, monkeypatch, caplog):
    monkeypatch.setenv("PORTERO_STORE__AUDIT_DAYS", "90")
    enrol(site)
    kept = call(site, "first")
    for start in range(20):
        clock.ahead = 4 * YEAR + 6 * 3600 * start
        expire(AccountRepository.open(load(), clock), load())
    assert "days ahead of the time" in caplog.text
    with pytest.raises(PorteroError, match="confirm-clock"):
        operator(site).code("1001")
    clock.ahead = 5 * DAY
    assert kept() == (True, True, True)
    assert site.existing("1001").state(clock()) == "enrolled"
    assert not site.site_time().doubt


def test_nor_does_a_first_start_on_a_store_of_format_1(home, clock):
    format_1_site(home)
    clock.ahead = 40 * YEAR
    site = AccountRepository.open(load(), clock)
    note(site, "attempt", "1001")
    expire(site, load())
    assert site.existing("1001").enrolment


def test_an_account_that_was_once_erased_is_not_added_over_by_a_wrong_clock(site, clock):
    enrol(site)
    operator(site).erase("1001")
    enrol(site)
    clock.ahead = 4 * YEAR
    with pytest.raises(PorteroError, match="there already"):
        operator(site).add(NewAccount("1001"))


def test_what_is_written_while_the_clock_is_behind_is_not_taken_for_old(site, clock):
    enrol(site)
    clock.ahead = -20 * YEAR
    change(site, "1001", enrolment=enrolment(site))
    kept = call(site, "first")
    clock.ahead = 0
    run_for(site, 27)
    assert kept() == (True, True, True)
    assert site.existing("1001").state(clock()) == "enrolled"
    run_for(site, 6)
    assert kept() == (True, False, False)


def test_a_site_that_was_off_for_two_weeks_catches_up_by_itself(site, clock):
    enrol(site)
    kept = call(site, "first")
    clock.ahead = 14 * DAY
    run_for(site, 33)
    assert kept() == (True, False, False)
    run_for(site, 120)
    assert not site.site_time().doubt


def test_or_takes_the_operators_word(site, clock):
    clock.ahead = -4 * YEAR
    enrol(site)
    clock.ahead = 0
    with pytest.raises(PorteroError, match="confirm-clock"):
        check_site(load())
    portero("accounts", "confirm-clock")
    expire(site, load())
    assert site.existing("1001").enrolment is None


def test_a_restore_undoes_an_expiry_by_a_wrong_clock_and_no_erasure(site, clock, tmp_path):
    enrol(site, "1")
    enrol(site, "2")
    backup.back_up(site, "test", tmp_path / "backup")
    clock.ahead = 4 * YEAR
    site.confirm_clock("a careless operator")
    expire(site, load())
    operator(site).erase("2")
    assert backup.restore(site, "test", tmp_path / "backup")["restored"] == 0
    clock.ahead = 0
    backup.restore(site, "test", tmp_path / "backup")
    assert [account.state(clock()) for account in site.accounts()] == ["enrolled", "erased"]


def test_a_backup_made_by_a_wrong_clock_replaces_nothing_later(site, clock, tmp_path, home):
    clock.ahead = 4 * YEAR
    enrol(site, "1")
    enrol(site, "2")
    backup.back_up(site, "test", tmp_path / "backup")
    clock.ahead = 0
    change(site, "1", enrolment=enrolment(site).but(pin=Secret.of("730592")))
    erasure.erase(site, load(), "test", "2")
    backup.restore(site, "test", tmp_path / "backup")
    assert site.existing("1").enrolment.pin.matches("730592")
    assert site.existing("2").enrolment is None
    (home / "portero.db").unlink()
    portero("accounts", "restore", tmp_path / "backup")
    assert AccountRepository.open(load()).existing("2").enrolment is None


def test_audit_retention_spares_the_consent_of_a_voiceprint_that_is_kept(site, monkeypatch):
    monkeypatch.setenv("PORTERO_STORE__AUDIT_DAYS", "10")
    enrol(site)
    run_for(site, 9)
    note(site, "granted", "1001")
    run_for(site, 3)
    assert events(site) == ["enrolled", "granted"]
    operator(site).erase("1001")
    run_for(site, 12)
    assert events(site) == []
