"""Accounts from a spreadsheet."""

import re
from pathlib import Path

from portero.accounts.operators import NewAccount
from portero.errors import PorteroError
from portero.tables import read_table

MOST = 200_000


def read_accounts(path: Path) -> list[NewAccount]:
    rows = read_table(path, ["account"])
    if not 0 < len(rows) <= MOST:
        raise PorteroError(f"{path}: has {len(rows)} accounts; one file may add from 1 to {MOST}")
    first: dict[str, str] = {}
    for row in rows:
        for column in ("account", "phone"):
            if re.fullmatch(r"\d[.,]?\d*E\+?\d+|\d+[.,]0+", row[column], re.I):
                raise PorteroError(
                    f"{row.where}: the spreadsheet has made a number of the {column}; format that"
                    " column as text"
                )
        if (earlier := first.setdefault(row["account"], row.where)) != row.where:
            raise PorteroError(f"{row.where}: account {row['account']} is at {earlier} too")
    return [NewAccount(row["account"], row["label"], row["phone"], row.where) for row in rows]
