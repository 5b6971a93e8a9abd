"""The settings of the HTTP API and the webhook."""

from typing import Annotated, Self

from pydantic import (
    Field,
    SecretStr,
    model_validator,
)

from portero.config.fields import Address, Section, Tls, is_loopback


class HttpSettings(Section):
    listen: Address | None = Field(None, description="Serve the HTTP API and metrics here.")
    token: Annotated[SecretStr, Field(min_length=24)] | None = Field(
        None, description="The bearer token that the API asks for."
    )
    tls: Tls | None = Field(None, description="Serve HTTPS.")
    plain_off_loopback: bool = Field(False, description="Allow HTTP without TLS off loopback.")

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if self.listen and not (is_loopback(self.listen) or self.tls or self.plain_off_loopback):
            raise ValueError("to listen off loopback, set tls, or plain_off_loopback = true")
        return self


class Webhook(Section):
    url: str = Field(pattern="^https?://", description="Where outcomes and alerts are posted.")
    secret: SecretStr = Field(
        SecretStr(""), min_length=24, description="The key that signs them. `serve` needs it."
    )
