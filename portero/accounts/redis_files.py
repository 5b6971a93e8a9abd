"""Has Redis and its replicas write their files anew, without what was erased."""

import logging
import time
from collections.abc import Callable
from typing import Any

import redis

log = logging.getLogger(__name__)

_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")


def forbidden(error: redis.ResponseError) -> bool:
    """Whether the command was taken away, as managed services do, or is closed to this user."""
    return isinstance(error, redis.exceptions.NoPermissionError) or "unknown" in str(error).lower()


def rewrite_files(primary: Any, connect: Callable[[str, int], Any], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    try:
        replication = primary.info("replication")
        _rewrite(primary, deadline)
        for number in range(replication["connected_slaves"]):
            address = replication[f"slave{number}"]
            with connect(address["ip"], address["port"]) as replica:
                offset = replication["master_repl_offset"]
                while replica.info("replication")["master_repl_offset"] < offset:
                    _pause(deadline, "a replica is behind")
                _rewrite(replica, deadline)
    except redis.ResponseError as error:
        if not forbidden(error):
            raise
        log.warning(
            "Redis forbids INFO, BGREWRITEAOF or BGSAVE. What was erased is gone from its data,"
            " but stays in its files and snapshots until whoever runs it replaces them"
        )


def _rewrite(server: Any, deadline: float) -> None:
    if server.info("persistence")["aof_enabled"]:
        _run(server, "BGREWRITEAOF", "aof_last_bgrewrite_status", deadline)
    # Even where snapshots are off: replication or an earlier setting may have left a dump.rdb.
    _run(server, "BGSAVE", "rdb_last_bgsave_status", deadline)


def _run(server: Any, command: str, status: str, deadline: float) -> None:
    """A rewrite that is under way would still hold the erased data, so wait and start another."""
    while not _started(server, command):
        _pause(deadline, "an earlier rewrite of its files has not ended")
    while any(map((state := server.info("persistence")).get, _BUSY)):
        _pause(deadline, "it is still writing its files anew")
    if state[status] != "ok":
        raise redis.RedisError(f"{command} failed; its log says why")


def _started(server: Any, command: str) -> bool:
    try:
        server.execute_command(command)
    except redis.ResponseError as error:
        if "in progress" in str(error) or "child process" in str(error):
            return False
        raise
    return True


def _pause(deadline: float, why: str) -> None:
    if time.monotonic() > deadline:
        raise redis.RedisError(why)
    time.sleep(0.02)
