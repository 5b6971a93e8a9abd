"""The audit trail as a file."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from portero.accounts import trail
from portero.accounts.pacing import paced
from portero.accounts.record import AuditEntry
from portero.server.back_office.office import CurrentOffice, Period, Text
from portero.tables import as_csv

router = APIRouter(tags=["audit"])

_COLUMNS = ("outcome", "reason", "language", "consent", "wording", "recording_sha256")


class Export(Period):
    account: Text = Field("", description="The whole site, if it is left out.")
    format: Literal["csv", "json"] = "json"


@router.get("/audit", response_model=list[AuditEntry])
def export(office: CurrentOffice, query: Annotated[Export, Query()]) -> StreamingResponse:
    """By account, and then by time. One account's export always has its proofs of consent."""
    repository, (since, until) = office.repository("export"), query.seconds()
    if number := office.number(query.account):
        repository.existing(number)
    repository.note(office.who.name, "exported", number, since=query.since, until=query.until)
    chunks = trail.period(repository, number or None, since, until)
    name = f"audit-{number or 'site'}.{query.format}"
    return StreamingResponse(
        paced(_csv(chunks) if query.format == "csv" else _json(chunks)),
        media_type="text/csv" if query.format == "csv" else "application/json",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def _csv(chunks: Iterable[list[AuditEntry]]) -> Iterator[str]:
    yield as_csv([("time", "account", "event", "by", *_COLUMNS, "details")])
    for chunk in chunks:
        yield as_csv(map(_row, chunk))


def _row(entry: AuditEntry) -> list[str]:
    time = datetime.fromtimestamp(entry.time, UTC).isoformat(timespec="milliseconds")
    rest = dict(entry.details)
    cells = [str(rest.pop(name, None) or "") for name in _COLUMNS]
    details = json.dumps(rest, ensure_ascii=False) if rest else ""
    return [time, entry.account, entry.event, entry.by, *cells, details]


def _json(chunks: Iterable[list[AuditEntry]]) -> Iterator[str]:
    yield "["
    before = ""
    for chunk in chunks:
        yield before * bool(chunk) + ",\n".join(entry.model_dump_json() for entry in chunk)
        before = ",\n" if chunk else before
    yield "]\n"
