"""A damaged entry blocks nothing else, and a lost store is never taken for a new one."""

import json
import random
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from portero.accounts import backup, integrity
from portero.accounts.erasure_log import ErasureLog
from portero.accounts.expiry import expire
from portero.accounts.layout import CALLS
from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.config.settings import Settings
from portero.config.sources import load
from portero.errors import PorteroError, StoreDown
from tests.stores import damage, enrol, events, format_1_site, note, operator
from tests.support import portero

PHONE = "+34910000001"


@pytest.fixture
def site():
    return AccountRepository.open(Settings())


def another(site, tmp_path):
    """A new store with the same key."""
    settings = Settings(home=tmp_path / "other", store={"key_file": site.vault.keyring.path})
    return AccountRepository.open(settings)


@pytest.mark.parametrize(
    "prefix", ["audit/1/", "enrolled/", "phone/", "call/", "clock", "account/1", "secret/token"]
)
def test_everything_goes_on_past_a_damaged_entry_and_a_restore_mends_it(site, prefix, tmp_path):
    enrol(site, "1", PHONE)
    enrol(site, "2")
    site.secret("token")
    entry = note(site, "call_ended", "2")
    site.write("test", lambda transaction: transaction.put(CALLS + "a", entry))
    backup.back_up(site, "test", tmp_path / "sound")
    key = damage(site, prefix)
    with pytest.raises(PorteroError, match=key):
        integrity.check_site(load())

    assert list(site.enrolled())
    assert site.tied_to(PHONE) == ("" if prefix == "phone/" else "1")
    assert "enrolled" in events(site, "1")
    assert backup.back_up(site, "test", tmp_path / "damaged") == 2 - (prefix == "account/1")
    backup.restore(other := another(site, tmp_path), "test", tmp_path / "damaged")
    assert other.existing("2").enrolment
    site.vault.keyring.add()
    site.vault.rotate(on_damage=(passed_over := []).append)
    assert len(passed_over) == 1
    expire(site, load())

    backup.restore(site, "test", tmp_path / "sound")
    assert "2 accounts, and every entry is sound" in integrity.check_site(load())
    assert site.tied_to(PHONE) == "1"


def test_the_commands_do_their_work_and_then_name_the_damage(repository, tmp_path):
    enrol(repository)
    key = damage(repository, "audit/1001/")
    shown = portero("accounts", "show", "1001", status=1)
    assert "code_issued" in shown.stdout
    assert key in shown.stderr
    for command in ("backup", "restore"):
        assert key in portero("accounts", command, tmp_path / "backup", status=1).stderr
    portero("accounts", "repair", "--discard")
    assert "sound" in integrity.check_site(load())


def test_repair_makes_the_indexes_again_even_without_their_secret(site):
    enrol(site, "1", PHONE)
    damage(site, "secret/alias")
    site.vault.delete(next(site.vault.sealed("enrolled/"))[0])
    portero("accounts", "repair")
    site = AccountRepository.open(load())
    assert (site.tied_to(PHONE), list(site.enrolled())) == ("1", ["1"])
    assert "sound" in integrity.check_site(load())


def test_a_restore_goes_past_a_phone_that_another_account_now_has(site, tmp_path):
    enrol(site, "1", PHONE)
    enrol(site, "2")
    backup.back_up(site, "test", tmp_path / "backup")
    enrol(other := another(site, tmp_path), "3", PHONE)
    assert backup.restore(other, "test", tmp_path / "backup")["restored"] == 2
    assert other.tied_to(PHONE) == ""
    operator(other).erase("3")
    assert other.tied_to(PHONE) == "1"


def test_a_restore_brings_the_token_key_to_a_store_that_has_signed_nothing(site, tmp_path):
    trusted = site.secret("token")
    site.vault.transact(lambda entries: entries.put("conversation/a", b"statistics"))
    backup.back_up(site, "test", tmp_path / "backup")
    other = another(site, tmp_path)
    assert other.secret("token") != trusted
    backup.restore(other, "test", tmp_path / "backup")
    assert other.secret("token") == trusted
    assert "conversation" not in (tmp_path / "backup").read_text()


@pytest.mark.parametrize("key_elsewhere", [False, True])
@pytest.mark.parametrize("loss", ["emptied", "deleted"])
def test_a_lost_database_is_not_taken_for_a_new_site(
    loss, key_elsewhere, home, tmp_path, monkeypatch
):
    if key_elsewhere:
        (tmp_path / "key").write_text("ab" * 32)
        monkeypatch.setenv("PORTERO_STORE__KEY_FILE", str(tmp_path / "key"))
    enrol(running := AccountRepository.open(load()))
    backup.back_up(running, "test", tmp_path / "backup")
    database = home / "portero.db"
    database.unlink() if loss == "deleted" else database.write_bytes(b"")
    with pytest.raises(StoreDown):
        note(running, "granted", "1001")
    for opening in (Vault.open, integrity.check_site):
        with pytest.raises(PorteroError, match="missing or empty"):
            opening(load())
    del running
    portero("accounts", "restore", tmp_path / "backup")
    assert AccountRepository.open(load()).existing("1001").enrolment


def test_commands_that_start_together_make_one_new_store():
    with ThreadPoolExecutor(6) as pool:
        assert len({*pool.map(lambda _: Vault.open(Settings()).key_id(), range(6))}) == 1


def test_a_locked_database_is_not_writable(site, home):
    with closing(sqlite3.connect(home / "portero.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreDown, match="locked"):
            site.vault.check_writable()
    site.vault.check_writable()


def test_a_store_of_format_1_becomes_format_2_at_its_first_write(home, tmp_path):
    format_1_site(home)
    site = AccountRepository.open(load())
    assert site.existing("1002").summary(0).phone == "+34910000002"
    assert site.tied_to("+34910000002") == "1002"
    integrity.examine(site)
    assert json.loads(site.vault.header()[0])["version"] == 1
    backup.back_up(site, "test", tmp_path / "backup")
    assert json.loads(site.vault.header()[0])["version"] == 2
    assert (tmp_path / "backup").read_text().startswith('{"portero_backup": 2')


def mutations(data, count):
    rng = random.Random(1)
    scraps = [
        b"",
        b"\n",
        b"\0",
        b"\xff",
        b"[" * 5000,
        b"9" * 5000,
        b"NaN",
        b'"\\ud800"',
        b",",
        b" ",
    ]
    for _ in range(count):
        at = rng.choice([rng.randrange(len(data)), rng.randrange(min(len(data), 60))])
        yield data[:at] + rng.choice(scraps) + data[at + rng.choice([0, 1, 2, 20, len(data)]) :]


def test_a_mangled_backup_is_refused_or_gives_only_what_was_saved(site, tmp_path):
    enrol(site)
    backup.back_up(site, "test", path := tmp_path / "backup")
    saved, refused = dict(site.vault.items("")), 0
    for data in mutations(path.read_bytes(), 300):
        path.write_bytes(data)
        try:
            entries = dict(backup.backup_file.read(path, site.vault.keyring, lambda _: None))
        except PorteroError:
            refused += 1
        else:
            assert entries.items() <= saved.items()
    assert 0 < refused < 300


def test_a_backup_with_an_endless_line_is_refused_without_reading_it(site, tmp_path):
    with (path := tmp_path / "backup").open("w") as file:
        print(json.dumps({"portero_backup": 1, "key": site.vault.key_id()}), file=file)
        file.truncate(50_000_000_000)
    assert "not a whole backup" in portero("accounts", "restore", path, status=2).stderr


def test_erasures_txt_may_have_blank_lines_and_a_bad_line_is_named(home):
    (path := home / "erasures.txt").write_bytes(text := b"\xef\xbb\xbf1 20.5\r\n\r\n 2\t30 \n1 10")
    ErasureLog(home).add({"3": 40.0})
    assert ErasureLog(home).read() == {"1": 20.5, "2": 30, "3": 40}
    refusals = []
    for data in mutations(text, 200):
        path.write_bytes(data)
        try:
            assert all(0 <= time < 1e21 for time in ErasureLog(home).read().values())
        except PorteroError as error:
            refusals.append(str(error))
    assert refusals
    assert all("erasures.txt:" in refusal for refusal in refusals)


def test_an_import_whose_codes_cannot_be_written_adds_nothing(site, tmp_path):
    (tmp_path / "in.csv").write_text("account\n1\n2\n")
    command = [sys.executable, "-m", "portero", "accounts", "import", tmp_path / "in.csv"]
    with (tmp_path / "in.csv").open() as read_only:
        done = subprocess.run(command, stdout=read_only, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "nothing was changed" in done.stderr
    assert not list(site.accounts())


def test_a_phone_is_found_after_the_write_that_first_hid_one_has_failed(site):
    with pytest.raises(ZeroDivisionError):
        site.write("test", lambda _: len(site.phone_key(PHONE)) / 0)
    enrol(site, "1", PHONE)
    assert AccountRepository.open(load()).tied_to(PHONE) == "1"
