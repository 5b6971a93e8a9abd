"""The store that several hosts share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from portero.accounts.store import Change
from portero.errors import PorteroError, StoreDown

# A hash of the values and a sorted set of their keys. No value is empty, so "" stands for none.
_KEYS = ["{portero}:values", "{portero}:keys"]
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
_NEEDED = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}


class RedisStore:
    def __init__(self, url: str) -> None:
        try:
            self._redis: Any = redis.Redis.from_url(
                url, socket_timeout=10, socket_connect_timeout=2, retry=Retry(NoBackoff(), 0)
            )
        except ValueError:
            raise PorteroError(
                "store.redis: should be a URL such as redis://10.0.0.7:6379"
            ) from None
        self._commit = self._redis.register_script(_COMMIT)
        with self._errors():
            actual = self._redis.config_get(*_NEEDED)
        if wrong := [f"{key} {value}" for key, value in _NEEDED.items() if actual[key] != value]:
            raise PorteroError(
                f"{self} could lose accounts; in redis.conf, set: {'; '.join(wrong)}"
            )

    def __str__(self) -> str:
        place = self._redis.get_connection_kwargs()
        return f"Redis at {place.get('path') or place['host'] + ':' + str(place.get('port', 6379))}"

    def read(self, key: str) -> bytes | None:
        with self._errors():
            value: bytes | None = self._redis.hget(_KEYS[0], key)
        return value

    def scan(self, start: str, stop: str, limit: int) -> list[tuple[str, bytes]]:
        with self._errors():
            keys = self._redis.zrangebylex(_KEYS[1], f"[{start}", f"({stop}", 0, limit)
            values = self._redis.hmget(_KEYS[0], keys) if keys else []
        return [(key.decode(), value) for key, value in zip(keys, values, strict=True) if value]

    def commit(self, changes: Sequence[Change]) -> bool:
        with self._errors():
            return bool(self._commit(_KEYS, [part or b"" for change in changes for part in change]))

    def scrub(self) -> None:
        with self._errors():
            try:
                self._redis.bgrewriteaof()
            except redis.ResponseError as error:
                if "in progress" not in str(error):
                    raise

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StoreDown(f"{self}: {error}") from None
