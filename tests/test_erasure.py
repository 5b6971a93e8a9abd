"""An erasure leaves no copy in any file, or says that it is not finished and is taken up again."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from redis import Redis

from portero.accounts import backup, erasure, journal, layout
from portero.accounts.repository import AccountRepository
from portero.config.sources import load
from portero.errors import StoreDown
from tests.stores import damage, enrol, files_with, on_a_small_disk, operator
from tests.support import portero


def record_of(repository, number="1001"):
    """A piece of it, as the files hold it."""
    return repository.vault.store.read(f"account/{number}")[100:132]


def test_a_reader_of_the_database_holds_an_erasure_up_until_it_leaves(home, caplog):
    enrol(site := AccountRepository.open(load()))
    record = record_of(site)
    hold = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN');"
        "db.execute('SELECT 1 FROM entries').fetchone(); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", hold, home / "portero.db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        assert erasure.erase(site, load(), "a call", "1001")
        assert "erasure of account 1001 is not finished" in caplog.text
        with pytest.raises(erasure.Unfinished, match="another program"):
            erasure.resume(site, load(), seconds=0)
    portero("accounts", "add", "1002")
    assert not erasure.unfinished(site)
    assert not files_with(record, home)
    assert len((home / "erasures.txt").read_text().splitlines()) == 1


def test_old_copies_go_from_sqlite_too(home):
    site = AccountRepository.open(load())
    for number in "123":
        enrol(site, number)
    record = record_of(site, "2")
    with closing(sqlite3.connect(home / "portero.db")) as other:
        other.execute("PRAGMA wal_checkpoint(FULL)")
    operator(site).unlock("2")
    operator(site).erase("2")
    assert not files_with(record, home)


def test_a_redis_rewrite_that_had_begun_and_its_snapshot_are_both_replaced(
    redis, tmp_path, monkeypatch
):
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    enrol(site := AccountRepository.open(load()))
    record, server = record_of(site), Redis.from_url(redis.url)
    server.config_set("rdbcompression", "no")
    server.save()
    server.config_set("rdb-key-save-delay", 300_000)  # microseconds
    server.bgrewriteaof()
    server.config_set("rdb-key-save-delay", 0)
    assert "dump.rdb" in files_with(record, tmp_path)
    operator(site).erase("1001")
    assert not server.info()["aof_rewrite_in_progress"]
    assert not files_with(record, tmp_path)


def erase_on_a_full_disk(home):
    os.environ["PORTERO_RECORDINGS__FOLDER"] = str(home)
    site = AccountRepository.open(load())
    enrol(site, "1")
    enrol(site, "2")
    site.vault.store.scrub(0)
    (recording := home / "a-1-.call").write_bytes(bytes(500_000))

    def fill():
        with suppress(OSError), (home / "filler").open("ab") as filler:
            filler.write(bytes(4_000_000))

    fill()
    with pytest.raises(StoreDown, match="full"):
        site.vault.check_writable()
    assert backup.back_up(site, "test", home.parent / "backup") == 2
    operator(site).erase("1")
    assert not recording.exists()
    assert site.existing("1").enrolment is None
    fill()
    with pytest.raises(StoreDown, match=r"full.*try again"):
        operator(site).erase("2")


def test_on_a_full_disk_the_recordings_go_first_and_make_room(home):
    on_a_small_disk(home, erase_on_a_full_disk)


def test_an_erasure_cut_short_by_a_crash_is_finished_later(repository, tmp_path, home, monkeypatch):
    monkeypatch.setenv("PORTERO_RECORDINGS__FOLDER", str(folder := tmp_path / "calls"))
    folder.mkdir()
    enrol(repository)
    for name in ("a-1001-.call", ".b-1001-.call.x.partial", "c-10011-.call"):
        (folder / name).write_text("audio")
    (home / "erasures.txt").touch(0o644)
    erasure.erase(repository, load(), "test", "1001", finish=False)
    erasure.resume(repository, load())
    assert [path.name for path in folder.iterdir()] == ["c-10011-.call"]
    assert (home / "erasures.txt").read_text().startswith("1001 ")
    assert (home / "erasures.txt").stat().st_mode & 0o777 == 0o600


def test_an_erasure_inside_a_write_that_fails_removes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTERO_RECORDINGS__FOLDER", str(tmp_path))
    enrol(site := AccountRepository.open(load()))
    (recording := tmp_path / "a-1001-.call").touch()
    with pytest.raises(ZeroDivisionError):
        site.write("test", lambda _: erasure.erase(site, load(), "test", "1001") / 0)
    assert recording.exists()
    site.write("test", lambda _: erasure.erase(site, load(), "test", "1001"))
    assert not recording.exists()


def test_a_damaged_accounts_conversations_and_phone_go_with_it(home):
    enrol(site := AccountRepository.open(load()), "1", "+34910000001")
    keys = ("conversation/a", "conversation-of/1/a", "conversation/b", "conversation-of/12/b")
    site.vault.transact(lambda entries: [entries.put(key, b"x") for key in keys])
    damage(site, "account/1")
    operator(site).erase("1")
    assert {key for key, _ in site.vault.sealed("conversation")} == set(keys[2:])
    assert not list(site.vault.sealed("phone/"))
    assert (home / "erasures.txt").stat().st_mode & 0o777 == 0o600


def test_callers_numbers_go_with_an_account_and_no_restore_brings_them_back(home, tmp_path):
    def calls_with_a_number():
        site = AccountRepository.open(load())
        return [b"910000001" in value for _, value in site.vault.items(layout.JOURNAL)]

    def end(transaction):
        entry = transaction.note("call_ended", "1001", outcome="granted")
        journal.log_call(transaction, entry, "+34910000001")

    enrol(site := AccountRepository.open(load()))
    site.write("a-call", end)
    backup.back_up(site, "test", tmp_path / "backup")
    assert calls_with_a_number() == [True]
    operator(site).erase("1001")
    assert calls_with_a_number() == [False]
    del site
    (home / "portero.db").unlink()
    portero("accounts", "restore", tmp_path / "backup")
    assert calls_with_a_number() == [False]
