"""Opens the store that the settings name, and tells a new store from one that was lost."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from portero.accounts.keys import Damaged
from portero.accounts.sqlite import SqliteStore
from portero.accounts.store import LAST, Store
from portero.config.settings import Settings
from portero.errors import StoreDown
from portero.private_files import locked


def key_path(settings: Settings) -> Path:
    return settings.store.key_file or settings.home / "portero.key"


def is_new(settings: Settings) -> bool:
    """Whether this is a SQLite site that has stored nothing yet."""
    return not (settings.store.redis or _database(settings).exists() or _had(settings, "SQLite"))


@contextmanager
def opened_store(settings: Settings, may_be_lost: bool) -> Iterator[Store]:
    """Other processes wait until the block ends, so that they never see a store half made."""
    try:
        settings.home.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreDown(f"{settings.home}: {error.strerror}") from None
    with locked(settings.home):
        store: Store
        if settings.store.redis:
            from portero.accounts.redis import RedisStore  # slow to import

            store = RedisStore(settings.store)
            name = str(store)
        else:
            path, name = _database(settings), "SQLite"
            # Opening an empty file would delete the log beside it, which may still hold accounts.
            if not (path.exists() and path.stat().st_size):
                _refuse_if(_had(settings, name) and not may_be_lost, path)
            store = SqliteStore(path)
        had = _had(settings, name)
        _refuse_if(had and not may_be_lost and not store.scan("", LAST, 1), store)
        yield store
        if not _had(settings, name):
            with suppress(OSError):  # a full or read-only disk must not keep a store shut
                _marker(settings).touch(0o600)
                _marker(settings).write_text(name)


def _had(settings: Settings, name: str) -> bool:
    """Whether this site had such a store before.

    Portero makes its own key only with a store, so that key shows it. Else a marker file does.
    """
    if name == "SQLite" and not settings.store.key_file:
        return key_path(settings).exists()
    return _marker(settings).exists() and _marker(settings).read_bytes() == name.encode()


def _refuse_if(lost: bool, store: object) -> None:
    if lost:
        raise Damaged(
            f"{store} is missing or empty, though this site had a store. Put it back, or run"
            " `portero accounts restore FILE`; `portero accounts init` makes an empty one"
        )


def _database(settings: Settings) -> Path:
    return settings.home / "portero.db"


def _marker(settings: Settings) -> Path:
    return settings.home / "store.txt"
