"""The settings of what is stored, and for how long."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from portero.config.fields import Place, Section

_Urls = Annotated[
    tuple[SecretStr, ...],
    BeforeValidator(lambda urls: urls.replace(",", " ").split() if isinstance(urls, str) else urls),
]


class StoreSettings(Section):
    redis: SecretStr | None = Field(
        None, description="A redis:// URL of Redis or Valkey, in place of SQLite."
    )
    replicas: int = Field(
        0, ge=0, le=9, description="Replicas that must acknowledge a write, in place of an fsync."
    )
    sentinels: _Urls = Field(
        (), description="Their redis:// URLs. The host in `redis` is then the primary's name."
    )
    key_file: Place | None = Field(None, description="The sealing key; `portero.key` at home.")
    audit_days: float | None = Field(
        None, ge=1, description="How long the audit trail is kept; for ever if left out."
    )
    code_days: float = Field(7, gt=0, le=365, description="How long a new code can be used.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.replicas or self.sentinels) and not self.redis:
            raise ValueError("replicas and sentinels need `redis` to be set")
        if self.sentinels and not self.replicas:
            raise ValueError("with sentinels, set replicas to 1 or more, or a fail-over loses data")
        return self


class RecordingSettings(Section):
    folder: Place | None = Field(None, description="Keep every call here, sealed.")
    days: float = Field(30, gt=0, description="How long a recording is kept.")
