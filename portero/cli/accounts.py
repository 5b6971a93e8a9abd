"""portero accounts"""

from collections.abc import Callable
from datetime import datetime
from json import dumps
from typing import TYPE_CHECKING, Annotated

import typer

from portero.cli import bulk, store
from portero.cli.console import Json, open_repository, tell, whoami

if TYPE_CHECKING:
    from portero.accounts.operators import Operator
    from portero.accounts.record import Record

app = typer.Typer(
    help="Add, inspect and erase accounts.",
    epilog="Example: portero accounts add 1001",
    no_args_is_help=True,
)

Number = Annotated[str, typer.Argument(help="The account number: up to 12 digits.")]
Reason = Annotated[str, typer.Option(help="For the audit trail, which outlives an erasure.")]


def _operator() -> "Operator":
    return store.operator_of(*open_repository())


def _hand_out(number: str, issue: Callable[["Operator"], str]) -> None:
    repository, settings = open_repository()
    code = issue(operator := store.operator_of(repository, settings))
    tell(
        f"The code for account {operator.number_of(number)}, good for"
        f" {settings.store.code_days:g} days. Call, and press 2 at the menu."
    )
    print(code)


@app.command()
def add(
    number: Number,
    label: Annotated[str, typer.Option(help="A note for operators.")] = "",
    phone: Annotated[
        list[str] | None,
        typer.Option(help="Calls from it are for this account. Give one or several."),
    ] = None,
) -> None:
    """Add an account, and print its enrolment code.

    Example: portero accounts add 1001
    """
    from portero.accounts.new_account import NewAccount, padded
    from portero.config.sources import load

    new = NewAccount(number, label, more_phones=tuple(phone or ()))
    _hand_out(padded(number, load().dialogue), lambda operator: operator.add(new)[0])


@app.command()
def code(number: Number) -> None:
    """Print a new enrolment code, in place of the last.

    Example: portero accounts code 1001
    """
    _hand_out(number, lambda operator: operator.code(number))


@app.command()
def reset_pin(number: Number) -> None:
    """Print a code for a forgotten PIN. The voice must still match.

    Example: portero accounts reset-pin 1001
    """
    _hand_out(number, lambda operator: operator.reset_pin(number))


@app.command()
def add_occasion(number: Number) -> None:
    """Print a code with which an owner who is often refused adds a recording of their voice.

    They need their PIN too, and nothing is erased.

    Example: portero accounts add-occasion 1001
    """
    _hand_out(number, lambda operator: operator.add_occasion(number))


@app.command()
def edit(
    number: Number,
    label: Annotated[str | None, typer.Option(help="A note for operators.")] = None,
    phone: Annotated[
        list[str] | None,
        typer.Option(help='In place of all its phones. Give several, or "" for none.'),
    ] = None,
) -> None:
    """Change an account's label or phones.

    Example: portero accounts edit 1001 --phone +34910000002 --phone +34600000002
    """
    if label is None and not phone:
        raise typer.BadParameter("give --label or --phone")
    _operator().edit(number, label=label, phones=phone or None)
    tell(f"Account {number} is changed.")


@app.command()
def suspend(number: Number, reason: Reason = "") -> None:
    """Deny every call to an account, and keep all that is known of it.

    Example: portero accounts suspend 1001 --reason "case 2041"
    """
    _operator().suspend(number, reason)
    tell(f"Account {number} is suspended.")


@app.command()
def resume(number: Number, reason: Reason = "") -> None:
    """End a suspension.

    Example: portero accounts resume 1001
    """
    _operator().resume(number, reason)
    tell(f"Account {number} is not suspended any more.")


@app.command("list")
def list_(json: Json = False) -> None:
    """List the accounts.

    Example: portero accounts list
    """
    repository, _ = open_repository()
    if not json:
        print(f"{'account':13} {'state':19} {'last used':20} label")
    with store.reporting_damage(status=2) as on_damage:
        for account in repository.accounts(on_damage=on_damage):
            it = account.summary(repository.clock())
            row = f"{it.number:13} {it.state:19} {_when(it.last_used):20} {it.label}"
            print(_json(it) if json else row.rstrip())


@app.command()
def show(number: Number, json: Json = False) -> None:
    """Show an account and its audit trail. If its last attempt was denied, say why.

    Example: portero accounts show 1001
    """
    from portero.server.back_office.explanations import explain

    repository, settings = open_repository()
    number = repository.number_of(number, settings.dialogue)
    summary = repository.existing(number).summary(repository.clock())
    if json:
        print(_json(summary))
    else:
        for name, value in summary:
            if value not in (None, "", ()) and name != "phone":
                shown = " ".join(value) if name == "phones" else value
                print(
                    f"{name.replace('_', ' '):13}", _when(value) if type(value) is float else shown
                )
        print()
    last = None
    with store.reporting_damage() as on_damage:
        for entry in repository.trail(number, on_damage):
            details = " ".join(f"{k}={v}" for k, v in entry.details.items() if v not in (None, ""))
            row = f"{_when(entry.time)}  {entry.event:12} {entry.by:18} {details}"
            print(_json(entry) if json else row.rstrip())
            last = entry if entry.event in ("granted", "denied", "erased") else last
        if last and not json and (why := explain(last.details)):
            tell(f"\nThe last attempt was denied. {why.reason} {why.advice}")
            if why.remedy:
                tell(f"The command is: portero accounts {why.remedy} {number}")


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
    from portero.accounts.operators import Operator

    Operator(*open_repository(), whoami()).erase(number)
    tell(f"Account {number} is erased.")


app.command("import")(bulk.import_)
for command in (
    bulk.codes,
    store.backup,
    store.restore,
    store.repair,
    store.init,
    store.confirm_clock,
):
    app.command()(command)


def _json(record: "Record") -> str:
    """In ASCII, so that it is still JSON in any locale."""
    return dumps(record.model_dump(mode="json"), separators=(",", ":"))


def _when(time: float | None) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M:%S}" if time else "-"
