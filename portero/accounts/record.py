"""The base of all that is stored, and the audit trail's entries. Times are seconds since 1970."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

DAY = 86_400

Details = dict[str, str | float | bool | None]


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class AuditEntry(Record):
    """A line of the audit trail. It never holds digits that a caller said or keyed."""

    time: float
    event: str
    account: str = ""
    by: str
    """A call's id, or who the operator was."""
    details: Details = {}
