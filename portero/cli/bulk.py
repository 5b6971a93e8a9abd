"""The commands of `portero accounts` that change many accounts at once."""

import os
import stat
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portero.cli.console import complain, open_repository, progress, tell
from portero.cli.store import operator_of, reporting_damage
from portero.errors import PorteroError

if TYPE_CHECKING:
    from portero.accounts.plans import Plan

DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and do nothing.")]


def import_(
    file: Annotated[Path, typer.Argument(help="A CSV file or an Excel workbook.")],
    account_column: Annotated[
        str | None, typer.Option(metavar="HEADING", help="If it is not a usual one.")
    ] = None,
    label_column: Annotated[
        list[str] | None, typer.Option(metavar="HEADING", help='Give several, or "" for none.')
    ] = None,
    phone_column: Annotated[
        list[str] | None, typer.Option(metavar="HEADING", help='Give several, or "" for none.')
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="If several have accounts.")] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Store changed labels and phones too.")
    ] = False,
    reissue: Annotated[
        bool, typer.Option("--reissue", help="Give new codes for those that have run out.")
    ] = False,
    skip_doubtful: Annotated[
        bool, typer.Option("--skip-doubtful", help="Import the other rows.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Add a file's new accounts, and print their codes beside its other columns.

    Example: portero accounts import accounts.csv > codes.csv
    """
    from portero.accounts import headings
    from portero.accounts.importing import read_accounts
    from portero.accounts.plans import plan_import

    repository, settings = open_repository()
    named = headings.NamedColumns(account_column, label_column or None, phone_column or None)
    accounts = read_accounts(file, settings.dialogue, named, sheet)
    plan = plan_import(repository, accounts, update=update, reissue=reissue)
    for note in accounts.notes:
        tell(note)
    for line, doubt in sorted(plan.doubts.items()):
        complain(f"{file}:{line}: {doubt}")
    if plan.doubts and not skip_doubtful:
        tell(_summary(plan, done=False))
        raise PorteroError("nothing was imported; mend those rows, or add --skip-doubtful")
    if not dry_run:
        operator_of(repository, settings).apply(plan, partial(_print_codes, plan), _progress)
    tell(_summary(plan, done=not dry_run))


def codes(
    replace: Annotated[
        bool, typer.Option("--replace", help="Also in place of codes that are still good.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Print new codes for all who have not enrolled, and whose code has run out.

    Example: portero accounts codes > codes.csv
    """
    from portero.accounts.plans import plan_codes

    repository, settings = open_repository()
    with reporting_damage() as on_damage:
        plan = plan_codes(repository, replace=replace, on_damage=on_damage)
        if not dry_run:
            operator_of(repository, settings).apply(plan, partial(_print_codes, plan), _progress)
        tell(f"{'Would issue' if dry_run else 'Issued'} {len(plan.reissued)} codes.")


def _progress(writes: range) -> Iterable[int]:
    return progress(writes, "storing", len(writes))


def _summary(plan: "Plan", *, done: bool) -> str:
    counts = {
        "updated": len(plan.edited),
        "given a new code": len(plan.reissued),
        **plan.left,
        "doubtful": len(plan.doubts),
    }
    added = f"{'Added' if done else 'Would add'} {len(plan.added)} accounts"
    return "; ".join([added, *(f"{n} {what}" for what, n in counts.items() if n)]) + "."


def _print_codes(plan: "Plan", codes: Mapping[str, str]) -> None:
    """Returns only once they are safely out."""
    from portero.tables import as_csv

    try:
        with open(1, "w", encoding="utf-8", newline="", closefd=False) as output:
            output.write(as_csv(plan.mail_merge(codes)))
        if stat.S_ISREG(os.fstat(1).st_mode):
            os.fsync(1)
    except OSError as error:
        raise PorteroError(
            f"the codes could not be written ({error.strerror}), so nothing was changed"
        ) from None
