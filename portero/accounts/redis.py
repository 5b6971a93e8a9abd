"""The store that several hosts share: Redis or Valkey, alone or behind Sentinel."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from portero.accounts.redis_files import forbidden, rewrite_files
from portero.accounts.store import Change
from portero.config.store import StoreSettings
from portero.errors import PorteroError, StoreDown

# A hash of the values and a sorted set of their keys. No value is empty, so "" stands for none.
_VALUES, _KEYS, _PROBE = "{portero}:values", "{portero}:keys", "{portero}:probe"
_COMMIT = """#!lua
    for i = 1, #ARGV, 3 do
        if (redis.call("HGET", KEYS[1], ARGV[i]) or "") ~= ARGV[i + 1] then return 0 end
    end
    for i = 1, #ARGV, 3 do
        if ARGV[i + 2] == "" then
            redis.call("HDEL", KEYS[1], ARGV[i])
            redis.call("ZREM", KEYS[2], ARGV[i])
        elseif ARGV[i + 2] ~= ARGV[i + 1] then
            redis.call("HSET", KEYS[1], ARGV[i], ARGV[i + 2])
            redis.call("ZADD", KEYS[2], 0, ARGV[i])
        end
    end
    return 1
"""
_FSYNC = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}
_POLICY = "maxmemory-policy"
_REPLICA_WAIT = 2000  # milliseconds


class RedisStore:
    def __init__(self, settings: StoreSettings) -> None:
        assert settings.redis
        self._replicas = settings.replicas
        try:
            url = settings.redis.get_secret_value()
            self._options = _options(url, 10)
            sentinels = [_options(each.get_secret_value(), 1) for each in settings.sentinels]
            self._redis, self._name = (
                _through(sentinels, url, self._options) if sentinels else _direct(self._options)
            )
        except (ValueError, TypeError):
            raise PorteroError(
                "store.redis and store.sentinels should be URLs such as redis://10.0.0.7:6379"
            ) from None
        with self._errors():
            wrong = self._unsafe_settings()
        if wrong:
            raise PorteroError(
                f"{self} could lose accounts; in redis.conf, set: {'; '.join(wrong)}"
            )

    def __str__(self) -> str:
        return self._name

    def read(self, key: str) -> bytes | None:
        with self._errors():
            value: bytes | None = self._redis.hget(_VALUES, key)
        return value

    def scan(self, start: str, stop: str, limit: int) -> list[tuple[str, bytes]]:
        lowest = f"[{start}".encode()
        with self._errors():
            while keys := self._redis.zrangebylex(_KEYS, lowest, f"({stop}", 0, limit):
                entries = zip(keys, self._redis.hmget(_VALUES, keys), strict=True)
                if found := [(key.decode(), value) for key, value in entries if value is not None]:
                    return found
                lowest = b"(" + keys[-1]  # all of these were deleted meanwhile
        return []

    def commit(self, changes: Sequence[Change]) -> bool:
        parts = [part or b"" for change in changes for part in change]
        return bool(self._write("EVAL", _COMMIT, 2, _VALUES, _KEYS, *parts))

    def check_writable(self) -> None:
        self._write("HSET", _PROBE, "last", secrets.token_hex(4))

    def scrub(self, seconds: float) -> None:
        def replica(host: str, port: int) -> redis.Redis:
            place: dict[str, Any] = {"host": host, "port": port, "unix_socket_path": None}
            return redis.Redis(**self._options | place)

        with self._errors():
            rewrite_files(self._redis, replica, seconds)

    def _write(self, *command: object) -> object:
        with self._errors():
            if not self._replicas:
                return self._redis.execute_command(*command)
            # WAIT counts the writes of its own connection, and a pipeline keeps to one.
            both = self._redis.pipeline(transaction=False).execute_command(*command)
            both.execute_command("WAIT", self._replicas, _REPLICA_WAIT)
            result, copies = both.execute(raise_on_error=False)  # its errors quote the command
            for reply in (result, copies):
                if isinstance(reply, Exception):
                    raise reply
        if copies < self._replicas:
            raise StoreDown(
                f"{self}: {copies} replicas acknowledged a write, and store.replicas asks for"
                f" {self._replicas}; it may or may not last"
            )
        return result

    def _unsafe_settings(self) -> list[str]:
        try:
            actual = _FSYNC if self._replicas else self._redis.config_get(*_FSYNC, _POLICY)
        except redis.ResponseError as error:
            if not forbidden(error):
                raise
            raise PorteroError(
                f"{self} forbids CONFIG GET, so Portero cannot see that writes reach its disk."
                " Allow that; or, as on a managed service, give it a replica and set"
                " store.replicas = 1"
            ) from None
        wrong = [f"{key} {value}" for key, value in _FSYNC.items() if actual.get(key) != value]
        # The volatile policies evict only keys that expire, and none of Portero's do.
        policy = actual.get(_POLICY) or self._redis.info("memory").get("maxmemory_policy", "")
        return wrong + [f"{_POLICY} noeviction"] * policy.startswith("allkeys")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except redis.sentinel.MasterNotFoundError:
            raise StoreDown(f"{self}: no sentinel knows of a primary that is up") from None
        except redis.RedisError as error:
            raise StoreDown(f"{self}: {error}") from None


def _options(url: str, seconds: float) -> dict[str, Any]:
    """The arguments of a client. None tries again by itself: a write may have been made."""
    options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    options.pop("connection_class", None)
    if path := options.pop("path", None):
        options["unix_socket_path"] = path
    elif "host" not in options:
        raise ValueError
    waits = {"socket_timeout": seconds, "socket_connect_timeout": min(seconds, 2)}
    return waits | options | {"ssl": url.startswith("rediss:"), "retry": Retry(NoBackoff(), 0)}


def _direct(options: dict[str, Any]) -> tuple[Any, str]:
    """The client, and a name for messages that holds no password."""
    place = options.get("unix_socket_path") or f"{options['host']}:{options.get('port', 6379)}"
    database = f"/{options['db']}" if options.get("db") else ""
    return redis.Redis(**options), f"Redis at {place}{database}"


def _through(sentinels: list[dict[str, Any]], url: str, options: dict[str, Any]) -> tuple[Any, str]:
    name = urlsplit(url).netloc.rpartition("@")[2]  # not `hostname`, which is in lower case
    finder: Any = redis.Sentinel([])
    finder.sentinels = [redis.Redis(**each) for each in sentinels]
    rest = {key: value for key, value in options.items() if key not in ("host", "port")}
    return finder.master_for(name, **rest), f"the Redis primary {name}"
