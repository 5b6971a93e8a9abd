"""The settings of what is stored, and for how long."""

from pydantic import (
    Field,
    SecretStr,
)

from portero.config.fields import Place, Section


class StoreSettings(Section):
    redis: SecretStr | None = Field(None, description="A redis:// URL, in place of SQLite.")
    key_file: Place | None = Field(None, description="The sealing key; `portero.key` at home.")


class RecordingSettings(Section):
    folder: Place | None = Field(None, description="Keep every call here, sealed.")
    days: float = Field(30, gt=0, description="How long a recording is kept.")
