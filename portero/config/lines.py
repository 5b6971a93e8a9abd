"""The settings of the lines other than SIP. Each listens only if its table is there."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from portero.config.fields import Address, Networks, Section, Tls, is_loopback

Origin = Annotated[str, Field(pattern=r"^https?://[a-z0-9.-]+(:\d+)?$")]


class ListenerSettings(Section):
    listen: Address = Field(description="Where calls are answered.")
    calls: int = Field(10, ge=1, le=1000, description="Calls at once.")


class AudioSocketSettings(ListenerSettings):
    allow: Networks = Field(
        (), description="The networks that may connect. Needed to listen off loopback."
    )

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if not (is_loopback(self.listen) or self.allow):
            raise ValueError('to listen off loopback, say who may call: allow = ["10.0.0.0/24"]')
        return self


class WebSocketSettings(ListenerSettings):
    tls: Tls | None = Field(None, description="Serve `wss://`.")
    plain_off_loopback: bool = Field(False, description="Allow it without TLS off loopback.")

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if not (is_loopback(self.listen) or self.tls or self.plain_off_loopback):
            raise ValueError("to listen off loopback, set tls, or plain_off_loopback = true")
        return self


class TwilioSettings(WebSocketSettings):
    url: str = Field(
        pattern=r"^wss://[\w.-]+(:\d{1,4})?(/[\w./-]*)?$",
        description="The `url` of your `<Stream>`, which Twilio signs.",
    )
    auth_token: SecretStr = Field(
        SecretStr(""), description="The Twilio account's auth token. `serve` needs it."
    )


class BrowserSettings(WebSocketSettings):
    origins: Annotated[
        tuple[Origin, ...],
        BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
    ] = Field(description="The sites whose pages may connect, such as `https://bank.example`.")


class LinesSettings(Section):
    sip: bool = Field(True, description="Answer SIP calls.")
    audiosocket: AudioSocketSettings | None = None
    twilio: TwilioSettings | None = None
    browser: BrowserSettings | None = None
