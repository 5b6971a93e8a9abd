"""portero accounts"""

import csv
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portero.cli.console import Json, complain, open_repository, tell, whoami
from portero.errors import PorteroError

if TYPE_CHECKING:
    from portero.accounts.operators import Operator

app = typer.Typer(
    help="Add, inspect and erase accounts.",
    epilog="Example: portero accounts add 1001",
    no_args_is_help=True,
)

Number = Annotated[str, typer.Argument(help="The account number: up to 12 digits.")]


def _operator() -> "Operator":
    from portero.accounts.operators import Operator

    return Operator(*open_repository(), whoami())


def _hand_out(number: str, code: str) -> None:
    tell(f"The code for account {number}, good for 7 days. Call, and press 2 at the menu.")
    print(code)


@app.command()
def add(
    number: Number,
    label: Annotated[str, typer.Option(help="A note for operators.")] = "",
    phone: Annotated[str, typer.Option(help="Calls from this number are for this account.")] = "",
) -> None:
    """Add an account, and print its enrolment code.

    Example: portero accounts add 1001
    """
    from portero.accounts.operators import NewAccount

    _hand_out(number, *_operator().add(NewAccount(number, label, phone)))


@app.command()
def code(number: Number) -> None:
    """Print a new enrolment code, in place of the last.

    Example: portero accounts code 1001
    """
    _hand_out(number, _operator().code(number))


@app.command()
def reset_pin(number: Number) -> None:
    """Print a code for a forgotten PIN. The voice must still match.

    Example: portero accounts reset-pin 1001
    """
    _hand_out(number, _operator().reset_pin(number))


@app.command()
def add_occasion(number: Number) -> None:
    """Print a code with which an owner who is often refused adds a recording of their voice.

    They need their PIN too, and nothing is erased.

    Example: portero accounts add-occasion 1001
    """
    _hand_out(number, _operator().add_occasion(number))


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="Columns: account, and perhaps label and phone.")],
) -> None:
    """Add a CSV file's accounts, all or none, and print their codes.

    Example: portero accounts import accounts.csv > codes.csv
    """
    from portero.accounts.importing import read_accounts

    accounts = read_accounts(file)
    codes = _operator().add(*accounts)
    table = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n")
    table.writerow(["account", "code"])
    table.writerows(zip((account.number for account in accounts), codes, strict=True))
    tell(f"Added {len(accounts)} accounts.")


@app.command("list")
def list_(json: Json = False) -> None:
    """List the accounts.

    Example: portero accounts list
    """
    repository, _ = open_repository()
    if not json:
        print(f"{'account':13} {'state':19} {'last used':20} label")
    damaged: list[PorteroError] = []
    for account in repository.accounts(on_damage=damaged.append):
        it = account.summary(repository.clock())
        row = f"{it.number:13} {it.state:19} {_when(it.last_used):20} {it.label}"
        print(it.model_dump_json() if json else row.rstrip())
    for error in damaged:
        complain(error)
    raise typer.Exit(2 if damaged else 0)


@app.command()
def show(number: Number, json: Json = False) -> None:
    """Show an account and its audit trail.

    Example: portero accounts show 1001
    """
    repository, _ = open_repository()
    summary = repository.existing(number).summary(repository.clock())
    if json:
        print(*(each.model_dump_json() for each in (summary, *repository.trail(number))), sep="\n")
        return
    for name, value in summary:
        if value not in (None, ""):
            shown = _when(value) if isinstance(value, float) else value
            print(f"{name.replace('_', ' '):13} {shown}")
    print()
    for entry in repository.trail(number):
        details = " ".join(f"{k}={v}" for k, v in entry.details.items() if v not in (None, ""))
        print(f"{_when(entry.time)}  {entry.event:12} {entry.by:18} {details}".rstrip())


@app.command()
def unlock(number: Number) -> None:
    """Lift a lock, and clear the failures and alerts.

    Example: portero accounts unlock 1001
    """
    _operator().unlock(number)
    tell(f"Account {number} is unlocked.")


@app.command()
def erase(number: Number) -> None:
    """Erase the voiceprint, PIN, name and recordings for good. The audit trail stays.

    Example: portero accounts erase 1001
    """
    _operator().erase(number)
    tell(f"Account {number} is erased.")


@app.command()
def backup(file: Path) -> None:
    """Write the accounts and the audit trail to a new, sealed file.

    Example: portero accounts backup monday.backup
    """
    from portero.accounts.backup import back_up

    repository, _ = open_repository()
    count = back_up(repository, whoami(), file)
    tell(
        f"{count} accounts are in {file}. It needs the key {repository.vault.key_id()} from"
        f" {repository.vault.keyring.path}; keep that elsewhere."
    )


@app.command()
def restore(file: Path) -> None:
    """Bring back what the store lacks. Newer and erased records stay as they are.

    Example: portero accounts restore monday.backup
    """
    from portero.accounts import backup
    from portero.accounts.vault import keyring_of
    from portero.config.sources import load

    backup.check(file, keyring_of(load()))  # before a new store could be given a new key
    counts = backup.restore(open_repository()[0], whoami(), file)
    tell(
        f"Restored {counts['restored']} accounts; {counts['kept']} were as new or erased, and stay."
    )


def _when(time: float | None) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M:%S}" if time else "-"
