"""The settings of the HTTP API and the webhook."""

import base64
import re
from contextlib import suppress
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from portero.config.fields import Address, Section, Tls, is_loopback


class HttpSettings(Section):
    listen: Address | None = Field(None, description="Serve the HTTP API and metrics here.")
    token: Annotated[SecretStr, Field(min_length=24)] | None = Field(
        None, description="An administrator's bearer token. Named tokens can take its place."
    )
    tls: Tls | None = Field(None, description="Serve HTTPS.")
    plain_off_loopback: bool = Field(False, description="Allow HTTP without TLS off loopback.")

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if self.listen and not (is_loopback(self.listen) or self.tls or self.plain_off_loopback):
            raise ValueError("to listen off loopback, set tls, or plain_off_loopback = true")
        return self


class Webhook(Section):
    url: str = Field(
        repr=False,
        description="Where outcomes and alerts are posted. A user and password in it are sent as"
        " basic authentication.",
    )
    secret: SecretStr = Field(
        SecretStr(""),
        min_length=24,
        description="The key that signs them: `whsec_` and base 64. `serve` needs it.",
    )

    @property
    def key(self) -> bytes:
        """A secret without the standard's prefix is the key itself."""
        secret = self.secret.get_secret_value()
        if not secret.startswith("whsec_"):
            return secret.encode()
        encoded = secret.removeprefix("whsec_").rstrip("=")
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)

    @field_validator("url")
    @classmethod
    def _can_be_posted_to(cls, url: str) -> str:
        with suppress(ValueError):  # whose message would quote a password
            parts = urlsplit(url)
            if re.fullmatch("https?://[!-~]+", url) and parts.hostname and parts.port != 0:
                return url
        raise ValueError("should be an http or https address, with special characters %-encoded")

    @model_validator(mode="after")
    def _has_a_key(self) -> Self:
        try:
            _ = self.key
        except ValueError:
            raise ValueError("a secret that begins with whsec_ should go on in base 64") from None
        return self
