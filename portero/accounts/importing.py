"""Reads the accounts in a file that another system exported."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from portero.accounts.account import Account
from portero.accounts.headings import Columns, NamedColumns
from portero.accounts.new_account import NewAccount, padded
from portero.accounts.phones import NoCountry
from portero.config.settings import DialogueSettings
from portero.errors import PorteroError
from portero.tables import Table, find_table

MOST = 200_000
_NO_PHONE = re.compile(r"[\W0]*|#?n/?a|n\.a\.|none|null|nan|unknown|\\N", re.I)
_MADE_A_NUMBER = re.compile(r"\d[.,]?\d*E\+?\d+|\d+[.,]0{1,2}", re.I)
_TOTAL = re.compile(r"\W*((grand )?totals?|count|\d+ (rows|records)|end of)\b.*", re.I)


@dataclass(frozen=True)
class AccountRow:
    line: int
    account: Account
    others: list[str]
    """Its cells under `AccountFile.others`."""


@dataclass(frozen=True)
class AccountFile:
    path: Path
    fields: tuple[str, ...]
    """Which of "label" and "phones" it has columns for."""
    others: list[str]
    """The headings to print beside the codes: all but the account's, `label` and `phone`."""
    notes: list[str]
    """How it was read."""
    rows: list[AccountRow] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)
    """Why each other line cannot be used."""


def read_accounts(
    path: Path, dialogue: DialogueSettings, named: NamedColumns, sheet: str | None = None
) -> AccountFile:
    table = find_table(path, named.is_header, sheet)
    if table is None:
        raise PorteroError(
            f"{path}: needs a header row with a column {named.account or 'account'};"
            " name another with --account-column"
        )
    try:
        columns = Columns.of(table.header, named)
    except PorteroError as error:
        raise PorteroError(f"{path}: {error}") from None
    header, lines = table.header, table.lines
    others = [
        n
        for n, heading in enumerate(header)
        if n != columns.account and heading.lower() not in ("", "label", "phone")
    ]
    fields = ("label",) * bool(columns.label) + ("phones",) * bool(columns.phones)
    file = AccountFile(path, fields, [header[n] for n in others], _notes(table, columns))
    if lines and _is_total(lines[-1][1], columns):
        file.notes.append(f"Line {lines.pop()[0]} is a total, and is left out.")
    if not 0 < len(lines) <= MOST:
        raise PorteroError(f"{path}: has {len(lines)} accounts; one file may have from 1 to {MOST}")
    first: dict[str, int] = {}
    for line, given in lines:
        cells = given + [""] * (len(header) - len(given))
        try:
            if len(cells) > len(header):
                raise PorteroError("has more cells than the header has columns")
            new = _new_account(cells, columns)
            if (earlier := first.setdefault(padded(new.number, dialogue), line)) != line:
                raise PorteroError(f"account {new.number} is at {path}:{earlier} too")
            account = new.checked(dialogue)
        except NoCountry as error:  # the settings' fault, and so not one to skip
            raise PorteroError(f"{path}:{line}: {error}") from None
        except PorteroError as error:
            file.doubts[line] = str(error)
        else:
            file.rows.append(AccountRow(line, account, [cells[n] for n in others]))
    return file


def _new_account(cells: list[str], columns: Columns) -> NewAccount:
    number = cells[columns.account].removeprefix("'")
    if not number:
        raise PorteroError("the account is missing")
    phones = [
        phone.strip().removeprefix("'")
        for n in columns.phones
        for phone in re.split(r"[;|\n]| / |,(?= ?[+(]| ?\d{3})", cells[n])
        if not _NO_PHONE.fullmatch(phone.strip())
    ]
    for name, value in [("account", number), *(("phone", cells[n]) for n in columns.phones)]:
        if _MADE_A_NUMBER.fullmatch(value):
            raise PorteroError(
                f"the spreadsheet has made a number of the {name}; format that column as text"
            )
    return NewAccount(number, " ".join(cells[n] for n in columns.label), more_phones=tuple(phones))


def _is_total(cells: list[str], columns: Columns) -> bool:
    number = "".join(cells[columns.account : columns.account + 1])
    first = next(filter(None, cells))
    return bool(_TOTAL.fullmatch(first)) and (first == cells[0] == number or not number)


def _notes(table: Table, columns: Columns) -> list[str]:
    used = {"account": [columns.account], "label": columns.label, "phones": columns.phones}
    unused = set(range(len(table.header))).difference(*used.values())
    phones = {cells[n] for _, cells in table.lines for n in columns.phones if n < len(cells)}
    nothing = ", ".join(map(repr, sorted(filter(_NO_PHONE.fullmatch, phones - {""}))[:10]))
    notes = [
        f"{title}: {names}."
        for title, positions in [
            *((f"Read as the {name}", positions) for name, positions in used.items()),
            ("Not stored", sorted(unused)),
        ]
        if (names := ", ".join(repr(table.header[n]) for n in positions if table.header[n]))
    ]
    return [*notes, f"Read as no phone: {nothing}."] if nothing else notes
