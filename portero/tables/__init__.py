"""Tables of text, as people and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from portero.errors import PorteroError
from portero.tables import workbooks

LARGEST = 200_000_000
"""Bytes."""
MOST_ROWS, MOST_COLUMNS = 2_000_000, 1000
_TITLE_ROWS = 20
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # how exports keep a spreadsheet off leading zeros

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Row:
    where: str
    """The file and line, to start a message with."""
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    header: list[str]
    lines: list[Line]
    """The number and cells of each that is neither blank nor the header again."""


def read_text(path: Path, largest: int = LARGEST) -> str:
    return _decoded(path, _read(path, largest))


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows under the first line that names the required columns. Every cell stays text."""
    table = find_table(path, lambda cells: set(required) <= {cell.lower() for cell in cells})
    if table is None:
        raise PorteroError(f"{path}: needs a header row with the columns {', '.join(required)}")
    header, rows = [name.lower() for name in table.header], []
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise PorteroError(f"{path}: the column {twice[0]} is there twice")
    for number, cells in table.lines:
        row = Row(f"{path}:{number}", dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise PorteroError(f"{row.where}: has more cells than the header has columns")
        if missing := [name for name in required if not row[name]]:
            raise PorteroError(f"{row.where}: the {missing[0]} is missing")
        rows.append(row)
    return rows


def find_table(
    path: Path, is_header: Callable[[list[str]], bool], sheet: str | None = None
) -> Table | None:
    """In a text file with any usual delimiter, or in a workbook. A title may stand above it."""
    data = _read(path, LARGEST)
    if workbooks.is_workbook(data):
        sheets = workbooks.sheets(path, data)
        if sheet is not None and sheet not in sheets:
            raise PorteroError(f"{path}: has no sheet {sheet!r}, only {', '.join(sheets)}")
        headers = {
            name: header
            for name, lines in sheets.items()
            if sheet in (None, name) and (header := _header(lines(), is_header))
        }
        if len(headers) > 1:
            raise PorteroError(f"{path}: choose one of the sheets {', '.join(headers)}")
        return next((_table(path, headers[name], sheets[name]()) for name in headers), None)
    text = _decoded(path, data)
    found = {
        delimiter: header
        for delimiter in "\t,;|"
        if (header := _header(_lines(path, text, delimiter, strict=False), is_header))
    }
    if not found:
        return None
    delimiter = max(found, key=lambda each: len(found[each][1]))
    return _table(path, found[delimiter], _lines(path, text, delimiter, strict=True))


def as_csv(rows: Iterable[Sequence[str]]) -> str:
    """A spreadsheet will run none of its cells as a formula."""
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    table.writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(cell: str) -> str:
    is_formula = re.match(r"\s*[=+@-]", cell) and not re.fullmatch(r"[+-][\d\s().-]*", cell)
    return f"'{cell}" if is_formula else cell


def _read(path: Path, largest: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise PorteroError(f"{path}: {error.strerror}") from None
    if len(data) > largest:
        raise PorteroError(f"{path}: larger than {largest // 1_000_000} MB, the limit")
    return data


def _decoded(path: Path, data: bytes) -> str:
    from charset_normalizer import from_bytes  # slow to import

    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Nearly any bytes are Windows-1252 too, and the library may find that reading the likelier.
    text = min(readings, key=lambda each: each.encoding == "cp1252", default=None)
    if text is None:
        raise PorteroError(f"{path}: not text; save it as UTF-8")
    return str(text)


def _lines(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[Line]:
    """Each record, with the line on which it begins."""
    source: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.StringIO(text, None):
            source.append(line)
            yield line

    reader, begins = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            # A quote that is never closed takes in the lines after it, up to the end or the next.
            # Only such records are read strictly, so that a space after a quote does no harm.
            if strict and (len(source) > 1 or source[0].count('"') % 2):
                list(csv.reader(source, reader.dialect, strict=True))
            yield begins, cells
            begins = reader.line_num + 1
            source.clear()
    except csv.Error:
        if strict:
            raise PorteroError(
                f'{path}:{begins}: a quote (") is not closed, or a cell is far too long'
            ) from None


def _header(lines: Iterator[Line], is_header: Callable[[list[str]], bool]) -> Line | None:
    top = itertools.islice(lines, _TITLE_ROWS + 1)
    tidy = ((number, _tidy(cells)) for number, cells in top if len(cells) <= MOST_COLUMNS)
    # A title such as "Account;" or "Member" can pass for a header, so the fullest is taken.
    fitting = (line for line in tidy if is_header(line[1]))
    return max(fitting, key=lambda line: sum(map(bool, line[1])), default=None)


def _table(path: Path, header: Line, lines: Iterator[Line]) -> Table:
    (top, names), kept = header, []
    again = [name.lower() for name in names]
    for number, raw in lines:
        if number > MOST_ROWS or len(raw) > MOST_COLUMNS:
            raise PorteroError(f"{path}:{number}: over {MOST_ROWS} rows or {MOST_COLUMNS} columns")
        if number > top and any(cells := _tidy(raw)) and [c.lower() for c in cells] != again:
            kept.append((number, cells))
    return Table(names, kept)


def _tidy(cells: list[str]) -> list[str]:
    tidy = [cell.strip().strip("\ufeff\u200b\x1a") for cell in cells]
    while tidy and not tidy[-1]:
        tidy.pop()
    return [found[1] if (found := _KEPT_AS_TEXT.fullmatch(cell)) else cell for cell in tidy]
