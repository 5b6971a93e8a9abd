"""Redis as it is run in earnest: by a managed service, or behind Sentinel."""

from contextlib import ExitStack, suppress

import pytest
from redis import Redis

from portero.accounts.lockout import Lockout
from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.config.settings import Settings
from portero.errors import PorteroError, StoreDown
from tests.stores import change, enrol, files_with, operator
from tests.support import RedisServer, eventually, portero

MANAGED = [
    word for name in ("CONFIG", "BGREWRITEAOF", "BGSAVE") for word in ("--rename-command", name, "")
]


@pytest.fixture
def start(tmp_path):
    """Starts a server with no fsync, in a folder of its own."""
    with ExitStack() as stack:

        def server(*options, replica_of=None, watching=None):
            (folder := tmp_path / f"redis{len(list(tmp_path.iterdir()))}").mkdir()
            if replica_of:
                options += ("--replicaof", "127.0.0.1", str(replica_of.port))
            if watching:
                (folder / "sentinel.conf").write_text(
                    f"sentinel monitor Bank 127.0.0.1 {watching.port} 1\n"
                    "sentinel down-after-milliseconds Bank 60000\n"
                    "sentinel failover-timeout Bank 3000\n"
                )
                made = RedisServer(folder, "--sentinel")
                made._command.insert(1, str(folder / "sentinel.conf"))
            else:
                plain = ("--repl-diskless-sync-delay", "0", "--rdbcompression", "no")
                made = RedisServer(folder, *plain, *options)
            stack.enter_context(made)
            made.client = Redis.from_url(made.url)
            if replica_of:
                eventually(lambda: made.client.info()["master_link_status"] == "up")
            return made

        yield server


def test_a_managed_redis_is_used_with_a_replica_in_place_of_the_fsync(start, caplog):
    primary = start(*MANAGED, "--maxmemory-policy", "volatile-lru")
    with pytest.raises(PorteroError, match=r"store\.replicas = 1"):
        Vault.open(Settings(store={"redis": primary.url}))
    replica = start(*MANAGED, replica_of=primary)
    site = AccountRepository.open(Settings(store={"redis": primary.url, "replicas": 1}))
    enrol(site)
    operator(site).erase("1001")
    assert "stays in its files and snapshots" in caplog.text
    with replica.frozen(), pytest.raises(StoreDown, match="0 replicas acknowledged"):
        operator(site).unlock("1001")


def test_a_managed_redis_that_evicts_is_refused(start):
    primary = start(*MANAGED, "--maxmemory-policy", "allkeys-lru")
    with pytest.raises(PorteroError, match="noeviction"):
        Vault.open(Settings(store={"redis": primary.url, "replicas": 1}))


def test_a_fail_over_loses_no_lock_out_or_erasure_that_was_acknowledged(start, tmp_path):
    primary = start("--appendonly", "yes")
    ahead, behind = (start("--appendonly", "yes", replica_of=primary) for _ in range(2))
    sentinel = start(watching=primary)
    eventually(lambda: len(sentinel.client.sentinel_slaves("Bank")) == 2)
    store = {"redis": "redis://Bank", "replicas": 1, "sentinels": [sentinel.url]}
    site = AccountRepository.open(Settings(store=store))
    enrol(site, "1")
    enrol(site, "2")
    record = site.vault.store.read("account/2")[100:132]
    operator(site).erase("2")
    assert not files_with(record, *tmp_path.glob("redis*"))
    with behind.frozen():
        change(site, "1", lockout=(locked := Lockout(until=site.clock() + 3600)))
        primary.__exit__()
    # Only now, or a stall of the machine would have brought on a fail-over too soon.
    sentinel.client.sentinel_set("Bank", "down-after-milliseconds", 1000)

    def writable():
        with suppress(StoreDown):
            return site.vault.store.check_writable() is None

    eventually(writable, 90)
    assert {each.client.info()["role"] for each in (ahead, behind)} == {"master", "slave"}
    assert site.existing("1").lockout == locked
    assert site.existing("2").enrolment is None
    operator(site).unlock("1")


def test_a_redis_that_is_out_of_memory_is_not_writable(redis):
    vault = Vault.open(Settings(store={"redis": redis.url}))
    Redis.from_url(redis.url).config_set("maxmemory", 1)
    with pytest.raises(StoreDown, match="maxmemory"):
        vault.check_writable()


def test_a_redis_that_comes_back_empty_is_not_taken_for_a_new_site(redis, monkeypatch):
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    Vault.open(Settings(store={"redis": redis.url}))
    Redis.from_url(redis.url).flushall()
    assert "missing or empty" in portero("accounts", "add", "1", status=2).stderr
    portero("accounts", "init")
    portero("accounts", "add", "1")
