import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from portero.accounts import backup, expiry
from portero.accounts.keys import Damaged
from portero.accounts.operators import NewAccount
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.accounts.store import Change
from portero.accounts.vault import Vault
from portero.config.settings import Settings
from portero.errors import PorteroError
from tests.stores import begin, call_accounts, change, enrol, enrolment, operator
from tests.support import RedisServer, json_lines, portero


def test_a_commit_makes_all_its_changes_or_none(repository):
    store = repository.vault.store
    assert store.commit([Change("x/a", None, b"1"), Change("x/b", None, b"2")])
    assert not store.commit([Change("x/a", b"1", b"3"), Change("x/b", b"stale", b"4")])
    assert store.commit([Change("x/b", b"2", None)])
    assert store.scan("x/", "x0", 10) == [("x/a", b"1")]


def test_a_code_is_spent_once_even_by_calls_at_the_same_moment(repository):
    [code] = operator(repository).add(NewAccount("1001"))
    with ThreadPoolExecutor(8) as pool:
        results = list(
            pool.map(
                lambda n: call_accounts(repository).enrol(
                    "1001", code, enrolment(repository, b"%d" % n), {}
                ),
                range(8),
            )
        )
    assert results.count("1001") == 1
    assert repository.existing("1001").enrolment.voiceprint == b"%d" % results.index("1001")


def test_a_code_expires_and_takes_only_so_many_guesses(repository, clock):
    first, second = operator(repository).add(NewAccount("1"), NewAccount("2"))
    change(repository, "1", code=repository.existing("1").code.but(wrong_guesses=998))
    for purpose in ("enrol", None):
        assert call_accounts(repository).check_code("1", "a wrong guess") is None
        assert call_accounts(repository).check_code("1", first) == purpose
    assert call_accounts(repository).check_code("2", second) == "enrol"
    clock.ahead = 8 * DAY
    assert call_accounts(repository).check_code("2", second) is None


def test_no_code_overwrites_a_voiceprint(repository):
    enrol(repository)
    with pytest.raises(PorteroError, match="enrolled already"):
        operator(repository).code("1001")
    before = repository.existing("1001").enrolment
    digits = operator(repository).reset_pin("1001")
    for purpose in ("reset", "enrol"):
        change(repository, "1001", code=repository.existing("1001").code.but(purpose=purpose))
        for code in (digits, None):
            assert not call_accounts(repository).enrol("1001", code, enrolment(repository), {})
    assert repository.existing("1001").enrolment == before


def test_a_record_opens_only_in_its_own_place(repository):
    enrol(repository, "1")
    enrol(repository, "2")
    store = repository.vault.store
    store.commit([Change("account/2", store.read("account/2"), store.read("account/1"))])
    assert "account/2 is damaged" in portero("accounts", "unlock", "2", status=2).stderr
    assert store.read("account/2") == store.read("account/1")
    assert "enrolled" in portero("accounts", "list", status=2).stdout
    portero("accounts", "erase", "2")
    assert repository.existing("2").state(repository.clock()) == "erased"


def test_an_unused_voiceprint_expires_after_three_years(repository, clock):
    enrol(repository)
    clock.ahead = 3 * 365 * DAY + 60
    assert begin(repository, "1001").obstacle == "not_enrolled"
    repository.confirm_clock("test")
    expiry.expire(repository, Settings())
    assert repository.existing("1001").enrolment is None
    assert not list(repository.enrolled())


def test_rotation_leaves_nothing_that_needs_the_old_key(repository, home):
    enrol(repository)
    portero("keys", "add")
    portero("keys", "rotate")
    begin(repository, "1001")  # as a server that was running all along would
    keys = home / "portero.key"
    keys.write_text(keys.read_text().split()[-1])
    assert "attempt" in portero("accounts", "show", "1001").stdout


def test_a_restore_keeps_newer_records_and_brings_back_no_erased_voiceprint(repository, tmp_path):
    for number in "123":
        enrol(repository, number)
    backup.back_up(repository, "test", tmp_path / "backup")
    operator(repository).erase("1")
    begin(repository, "2")
    store = repository.vault.store
    store.commit([Change("account/3", store.read("account/3"), b"rubbish" * 9)])
    assert backup.restore(repository, "test", tmp_path / "backup")["restored"] == 1
    assert [(a.enrolment is None, a.lockout.failures) for a in repository.accounts()] == [
        (True, 0),
        (False, 1),
        (False, 0),
    ]


def test_a_backup_moves_a_site_to_redis_without_what_was_erased_since(tmp_path, redis, monkeypatch):
    repository = AccountRepository.open(Settings())
    enrol(repository, "1")
    enrol(repository, "2")
    portero("accounts", "add", "3", "--phone", "+34 910 000 003")
    public = portero("keys", "public").stdout
    portero("accounts", "backup", tmp_path / "backup")
    portero("accounts", "erase", "1")
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    portero("accounts", "restore", tmp_path / "backup")
    states = [each["state"] for each in json_lines(portero("accounts", "list", "--json").stdout)]
    assert states == ["erased", "enrolled", "awaiting enrolment"]
    assert portero("keys", "public").stdout == public
    assert (
        AccountRepository(Vault.open(Settings(store={"redis": redis.url}))).tied_to("34910000003")
        == "3"
    )


def test_a_backup_that_is_cut_short_or_lacks_its_key_restores_nothing(tmp_path, home):
    portero("accounts", "add", "1")
    portero("accounts", "backup", whole := tmp_path / "whole")
    assert "exists" in portero("accounts", "backup", whole, status=2).stderr
    (cut := tmp_path / "cut").write_text("".join(whole.read_text().splitlines(True)[:-2]))
    assert "not a whole backup" in portero("accounts", "restore", cut, status=2).stderr
    shutil.rmtree(home)
    assert "portero.key" in portero("accounts", "restore", whole, status=2).stderr
    assert not home.exists()


def test_a_missing_key_file_is_reported_and_not_made_anew(home):
    portero("accounts", "add", "1001")
    (home / "portero.key").unlink()
    assert "put it back" in portero("accounts", "list", status=2).stderr
    assert not (home / "portero.key").exists()


def test_another_sites_key_is_refused(home):
    Vault.open(Settings())
    (home / "portero.key").write_text("ab" * 32)
    with pytest.raises(Damaged, match="needs the key"):
        Vault.open(Settings())


def test_a_store_from_a_newer_portero_is_left_alone(home):
    portero("accounts", "add", "1001")
    with sqlite3.connect(home / "portero.db") as db:
        db.execute(
            "UPDATE entries SET value = ? WHERE key = 'format'", [b'{"version": 3, "key": ""}']
        )
    assert "upgrade Portero" in portero("accounts", "add", "1002", status=2).stderr


def test_the_store_and_key_are_for_their_owner_alone(home):
    portero("accounts", "add", "1001")
    assert {path.stat().st_mode & 0o777 for path in home.iterdir()} == {0o600}


def test_a_redis_that_could_lose_accounts_is_refused(tmp_path):
    with (
        RedisServer(tmp_path, "--maxmemory-policy", "allkeys-lru") as careless,
        pytest.raises(PorteroError) as refusal,
    ):
        Vault.open(Settings(store={"redis": careless.url}))
    assert "appendonly yes; appendfsync always; maxmemory-policy noeviction" in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("account,label\n012345,Café\n7,\n", "utf-8"),
        ('Customers, 2026;\r\n\r\n Account ;LABEL\r\n"012345";Café\r\n;\r\n7;\r\n', "cp1252"),
        ("label\taccount\nCafé\t012345\n\t7", "utf-16"),
        ("sep=;\naccount;label\n012345;Café\n7\n", "utf-8-sig"),
    ],
)
def test_import_reads_a_file_as_spreadsheets_save_it(tmp_path, text, encoding):
    (tmp_path / "in.csv").write_bytes(text.encode(encoding))
    assert portero("accounts", "import", tmp_path / "in.csv").stdout.count("\n") == 3
    listed = json_lines(portero("accounts", "list", "--json").stdout)
    assert [(each["number"], each["label"]) for each in listed] == [("012345", "Café"), ("7", "")]


@pytest.mark.parametrize(
    ("last", "fault"),
    [("12a", "not an account number"), ("1", "in.csv:2 too"), ("1.23E+11", "as text")],
)
def test_import_adds_all_or_nothing(tmp_path, last, fault):
    (tmp_path / "in.csv").write_text(f"account\n1\n2\n{last}\n")
    said = portero("accounts", "import", tmp_path / "in.csv", status=2).stderr
    assert "in.csv:4" in said
    assert fault in said
    assert not portero("accounts", "list", "--json").stdout


def test_a_command_leaves_the_whole_store_in_one_file(home):
    portero("accounts", "add", "1001")
    assert sorted(path.name for path in home.iterdir()) == ["portero.db", "portero.key"]
