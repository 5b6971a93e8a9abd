"""Tables of text, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from portero.errors import PorteroError

LARGEST = 200_000_000
"""Bytes."""
_TITLE_ROWS = 20


@dataclass(frozen=True)
class Row:
    where: str
    """The file and line, to start a message with."""
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def read_text(path: Path, largest: int = LARGEST) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise PorteroError(f"{path}: {error.strerror}") from None
    if len(data) > largest:
        raise PorteroError(f"{path}: larger than {largest // 1_000_000} MB, the limit")
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise PorteroError(f"{path}: not text; save it as UTF-8")
    return str(text)


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows under the first line that names the required columns. Every cell stays text."""
    text = read_text(path)
    try:
        for delimiter in "\t,;|":
            reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                header = [cell.strip().lower() for cell in cells]
                if set(required) <= set(header):
                    rows = [(f"{path}:{reader.line_num}", cells) for cells in reader]
                    return _rows(path, header, rows, required)
                if reader.line_num > _TITLE_ROWS:
                    break
    except csv.Error as error:
        raise PorteroError(f"{path}: {error}") from None
    raise PorteroError(f"{path}: needs a header row with the columns {', '.join(required)}")


def _rows(
    path: Path, header: list[str], lines: list[tuple[str, list[str]]], required: Collection[str]
) -> list[Row]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise PorteroError(f"{path}: the column {twice[0]} is there twice")
    rows = []
    for where, raw in lines:
        cells = [cell.strip() for cell in raw]
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        if any(cells[len(header) :]):
            raise PorteroError(f"{where}: has more cells than the header has columns")
        row = Row(where, dict(zip(header, cells, strict=False)))
        if missing := [name for name in required if not row[name]]:
            raise PorteroError(f"{where}: the {missing[0]} is missing")
        rows.append(row)
    return rows
