"""Excel workbooks, with each cell as text."""

import functools
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from portero.errors import PorteroError

LARGEST_UNPACKED = 300_000_000
"""Bytes."""
_XLSX, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Lines = Iterator[tuple[int, list[str]]]


def is_workbook(data: bytes) -> bool:
    return data.startswith((_XLSX, _XLS))


def sheets(path: Path, data: bytes) -> dict[str, Callable[[], Lines]]:
    """For each sheet that is not hidden, what reads it from its top."""
    import openpyxl  # slow to import

    with _errors(path):
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > (
            LARGEST_UNPACKED
        ):
            raise PorteroError(f"{path}: unpacks to over {LARGEST_UNPACKED // 1_000_000} MB")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        shown = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        return {sheet.title: functools.partial(_lines, path, sheet) for sheet in shown}


def _lines(path: Path, sheet: Any) -> Lines:
    with _errors(path):
        sheet.reset_dimensions()  # some programs state them wrongly, which would hide rows
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = [_text(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # as it is shown, with its leading zeros
    if cell.is_date and value is not None:
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


@contextmanager
def _errors(path: Path) -> Iterator[None]:
    try:
        yield
    except PorteroError:
        raise
    except Exception:  # openpyxl passes on those of zipfile, zlib and its XML parser
        raise PorteroError(
            f"{path}: not a workbook that Portero can read; save it as .xlsx with no password, or"
            " as CSV"
        ) from None
