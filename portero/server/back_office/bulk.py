"""Many accounts at once: an import, and codes for all who need one."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

from portero.accounts import headings
from portero.accounts.importing import AccountFile, read_accounts
from portero.accounts.plans import Plan, plan_codes, plan_import
from portero.errors import BadInput, PorteroError
from portero.server.back_office.office import BackOffice, CurrentOffice, Text

router = APIRouter(prefix="/accounts", tags=["accounts"])


class ImportOptions(BaseModel):
    """As for `portero accounts import`."""

    account_column: Text = ""
    label_column: list[Text] = Field([], max_length=20)
    phone_column: list[Text] = Field([], max_length=20)
    sheet: Text = ""
    update: bool = False
    reissue: bool = False
    skip_doubtful: bool = False
    dry_run: bool = False


class CodeOptions(BaseModel):
    replace: bool = Field(False, description="Also in place of codes that are still good.")
    dry_run: bool = False


class Report(BaseModel):
    done: bool
    """False after a dry run, and where rows are doubtful and were not to be skipped."""
    stopped: str
    """Why it stopped partway, if it did. `codes` then has those that were stored."""
    added: int
    updated: int
    reissued: int
    left: dict[str, int]
    doubts: dict[int, str]
    notes: list[str]
    codes: list[list[str]]
    """For a mail merge: a row of headings, and a row for each code."""


async def _upload(office: CurrentOffice, request: Request) -> bytes:
    office.who.check("administer")
    return await request.body()


@router.post("/import")
def import_accounts(
    office: CurrentOffice,
    data: Annotated[bytes, Depends(_upload)],
    options: Annotated[ImportOptions, Query()],
) -> Report:
    """The body is a CSV file or an Excel workbook."""
    repository = office.repository("administer")
    file = _read(office, data, options)
    plan = plan_import(repository, file, update=options.update, reissue=options.reissue)
    go = not options.dry_run and (options.skip_doubtful or not plan.doubts)
    return _report(office, plan, go, file.notes)


@router.post("/codes")
def issue_codes(office: CurrentOffice, options: Annotated[CodeOptions, Query()]) -> Report:
    """For all who have not enrolled, and whose code has run out. It reads every account."""
    plan = plan_codes(office.repository("administer"), replace=options.replace)
    return _report(office, plan, not options.dry_run, [])


def _read(office: BackOffice, data: bytes, options: ImportOptions) -> AccountFile:
    named = headings.NamedColumns(
        options.account_column or None, options.label_column or None, options.phone_column or None
    )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "file")).write_bytes(data)
        try:
            dialogue = office.services.settings.dialogue
            return read_accounts(path, dialogue, named, options.sheet or None)
        except PorteroError as error:
            raise BadInput(str(error).replace(str(path), "the file")) from None


def _apply(office: BackOffice, plan: Plan) -> tuple[dict[str, str], str]:
    """A large plan is stored in pieces, and the codes of the first must outlive a later failure."""
    codes: dict[str, str] = {}
    stored = 0

    def counting(starts: range) -> Iterator[int]:
        nonlocal stored
        for start in starts:
            yield start
            stored = max(stored, start + starts.step)

    try:
        office.operator("administer").apply(plan, codes.update, counting)
    except PorteroError as error:
        if not stored:
            raise
        return dict(itertools.islice(codes.items(), stored)), str(error)
    return codes, ""


def _report(office: BackOffice, plan: Plan, go: bool, notes: list[str]) -> Report:
    codes, stopped = _apply(office, plan) if go else ({}, "")
    return Report(
        done=go and not stopped,
        stopped=stopped,
        added=len(plan.added),
        updated=len(plan.edited),
        reissued=len(plan.reissued),
        left=plan.left,
        doubts=plan.doubts,
        notes=notes,
        codes=plan.mail_merge(codes),
    )
