"""The commands of `portero accounts` that look after the store as a whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portero.cli.console import complain, open_repository, tell, whoami
from portero.errors import PorteroError

if TYPE_CHECKING:
    from portero.accounts.operators import Operator
    from portero.accounts.repository import AccountRepository
    from portero.config.settings import Settings

_MOST_NAMED = 20


def operator_of(repository: "AccountRepository", settings: "Settings") -> "Operator":
    """A site may have no server running, so commands take up unfinished erasures too."""
    from portero.accounts.erasure import try_to_resume
    from portero.accounts.operators import Operator

    try_to_resume(repository, settings)
    return Operator(repository, settings, whoami())


@contextmanager
def reporting_damage(status: int = 1) -> Iterator[Callable[[PorteroError], None]]:
    """The work goes on past damaged entries. They are named at its end, and the command fails."""
    damaged: list[PorteroError] = []
    yield damaged.append
    for error in damaged[:_MOST_NAMED]:
        complain(error)
    if damaged:
        complain(f"damaged entries: {len(damaged)}; see `portero accounts repair --help`")
        raise typer.Exit(status)


def backup(file: Path) -> None:
    """Write the accounts and the audit trail to a new, sealed file.

    Example: portero accounts backup monday.backup
    """
    from portero.accounts.backup import back_up

    repository, _ = open_repository()
    with reporting_damage() as on_damage:
        count = back_up(repository, whoami(), file, on_damage)
        tell(
            f"{count} accounts are in {file}. It needs the key {repository.vault.key_id()} from"
            f" {repository.vault.keyring.path}; keep that elsewhere."
        )


def restore(
    file: Path,
    keep_secrets: Annotated[
        bool,
        typer.Option(
            "--keep-secrets",
            help="Bring back passwords and API tokens too. Only if none was revoked since.",
        ),
    ] = False,
) -> None:
    """Bring back what the store lacks. Newer and erased records stay as they are.

    Example: portero accounts restore monday.backup
    """
    from portero.accounts import backup
    from portero.accounts.erasure_log import ErasureLog
    from portero.accounts.repository import AccountRepository
    from portero.accounts.vault import Vault, keyring_of
    from portero.config.sources import load

    settings = load()
    # A restore that is refused must not leave an empty store, or a new key, behind it.
    ErasureLog(settings.home).read()
    backup.check(file, keyring_of(settings))
    repository = AccountRepository(Vault.open(settings, may_be_lost=True), home=settings.home)
    with reporting_damage() as on_damage:
        counts = backup.restore(repository, whoami(), file, on_damage, keep_secrets=keep_secrets)
        tell(
            f"Restored {counts['restored']} accounts; {counts['kept']} were as new or erased, and"
            " stay."
        )
        if waiting := counts["needs a reset"]:
            tell(
                f"{waiting} operators and API tokens have no secret, as any may have been revoked"
                " since the backup. Run `portero operators reset NAME` for each that is wanted."
            )


def repair(
    discard: Annotated[
        bool, typer.Option("--discard", help="Delete the damaged entries, except accounts.")
    ] = False,
) -> None:
    """Check every entry, and make the indexes right.

    A restore mends other damaged entries. Where no backup has them, erase a damaged account, and
    --discard the rest.

    Example: portero accounts repair
    """
    from portero.accounts import integrity

    found = integrity.repair(open_repository()[0], whoami(), discard=discard)
    tell(f"The indexes of {found.accounts} accounts are right.")
    with reporting_damage() as on_damage:
        for key in found.damaged:
            on_damage(PorteroError(f"{key} is damaged, or lacks its key"))


def init() -> None:
    """Make an empty store where one was lost, with the same key. One that is there is left alone.

    Example: portero accounts init
    """
    from portero.accounts.vault import Vault
    from portero.config.sources import load

    tell(f"{Vault.open(load(), may_be_lost=True).store} is ready.")


def confirm_clock() -> None:
    """Say that this host's clock is right, after a long stop, so that things expire by it again.

    Example: portero accounts confirm-clock
    """
    repository, _ = open_repository()
    repository.confirm_clock(whoami())
    tell(f"The site now takes it to be {datetime.fromtimestamp(repository.clock()):%Y-%m-%d}.")
