"""Every setting, with its default. docs/settings.md is made from these."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationInfo,
    model_validator,
)


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 65536 and re.fullmatch(r"[\d.]+|localhost", host)):
        raise ValueError("should be an IPv4 address and a port, such as 127.0.0.1:5060")
    return str(ipaddress.IPv4Address(host.replace("localhost", "127.0.0.1"))), int(port)


def is_loopback(address: str) -> bool:
    return ipaddress.IPv4Address(split_address(address)[0]).is_loopback


def _sip_uri(uri: str) -> str:
    if not re.fullmatch(r"sips?:[\w.+!~*'()%;=:@\[\]-]+", uri, re.ASCII):
        raise ValueError("should be a SIP address, such as sip:bank@10.0.0.5")
    return uri


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or ".") / path.expanduser()


def _listed(value: object) -> object:
    return [item.strip() for item in re.split("[,+]", value)] if isinstance(value, str) else value


Address = Annotated[str, AfterValidator(lambda text: "{}:{}".format(*split_address(text)))]
SipUri = Annotated[str, AfterValidator(_sip_uri)]
Place = Annotated[Path, AfterValidator(_beside_settings)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, populate_by_name=True
    )


class ChannelSettings(Section):
    codecs: Names = Field((), description="Codecs that the caller's audio goes through, in order.")
    noise: Place | None = Field(None, description="An audio file of noise to add.")
    snr: float = Field(20, ge=-20, le=100, description="The signal-to-noise ratio, in dB.")
    loss: float = Field(0, ge=0, lt=1, description="The share of packets lost.")
    burst: float = Field(1, ge=1, le=100, description="The mean number of packets lost in a row.")
    seed: int = Field(0, ge=0, description="The same seed gives the same noise and losses.")


class DialogueSettings(Section):
    languages: Names = Field(
        ("en", "es", "fr", "ca", "gl", "eu"),
        min_length=1,
        max_length=9,
        description="The language menu, in order. With one language there is no menu.",
    )
    folder: Place | None = Field(
        None, description="A folder of your own languages and prompt recordings."
    )
    pin_length: int = Field(6, ge=4, le=8, description="The digits in every PIN of the site.")
    random_digits: Literal["always", "in-doubt"] = Field(
        "always", description="When a caller repeats random digits after the PIN."
    )
    open_enrolment: bool = Field(False, description="Let anyone enrol and be given an account.")
    by_name: bool = Field(
        False, description="Let callers say their name. It shows which names are enrolled."
    )


class DecisionSettings(Section):
    false_accept_rate: float = Field(
        0.001, ge=1e-6, le=0.05, description="For an impostor of the same sex who knows the PIN."
    )
    calibration: Place | None = Field(None, description="A file from `portero calibrate`.")
    learning: bool = Field(True, description="Let confident grants update the voiceprint.")


class Registration(Section):
    uri: SipUri = Field(description="Portero's address at the PBX or trunk.")
    registrar: SipUri = Field(description="Where to register.")
    user: str = Field(description="The user name for digest authentication.")
    password: SecretStr = Field(description="Its password.")


class Tls(Section):
    certificate: Place = Field(description="The certificate chain, in PEM.")
    key: Place = Field(description="Its private key.")


class SipSettings(Section):
    listen: Address = Field("127.0.0.1:5060", description="Where calls are answered.")
    lines: int = Field(4, ge=1, le=1000, description="Calls at once. Over 4 needs Kamailio.")
    allow: Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(_listed)] = Field(
        (), description="The networks that may call. Needed to listen off loopback."
    )
    public_address: ipaddress.IPv4Address | None = Field(
        None, description="The address that peers see, behind NAT."
    )
    rtp_port: int = Field(
        0, ge=0, le=60000, description="The first media port; 20 follow a worker. 0 takes any."
    )
    srtp: Literal["off", "optional", "required"] = Field(
        "optional", description="Encrypted media (SDES)."
    )
    tls: Tls | None = Field(None, description="Also answer TLS, on the next port up.")
    registration: Registration | None = Field(None, description="Register to a PBX or trunk.")
    drain_seconds: float = Field(30, ge=0, description="How long calls may go on after SIGTERM.")

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if self.listen.startswith("0.0.0.0:"):
            raise ValueError("listen should name one address of this host, not 0.0.0.0")
        if not is_loopback(self.listen) and not self.allow:
            raise ValueError('to listen off loopback, say who may call: allow = ["10.0.0.0/24"]')
        return self


class Route(Section):
    service: SipUri | None = Field(None, description="Where a granted call goes.")
    agent: SipUri | None = Field(None, description="Where a caller goes who cannot get in.")
    language: str | None = Field(None, description="Skip the language menu.")
    transfer: Literal["refer", "bridge"] = Field(
        "refer", description="`bridge` keeps the call here, and the token from the caller's side."
    )


class StoreSettings(Section):
    redis: SecretStr | None = Field(None, description="A redis:// URL, in place of SQLite.")
    key_file: Place | None = Field(None, description="The sealing key; `portero.key` at home.")


class RecordingSettings(Section):
    folder: Place | None = Field(None, description="Keep every call here, sealed.")
    days: float = Field(30, gt=0, description="How long a recording is kept.")


class HttpSettings(Section):
    listen: Address | None = Field(None, description="Serve the HTTP API and metrics here.")
    token: Annotated[SecretStr, Field(min_length=24)] | None = Field(
        None, description="The bearer token that the API asks for."
    )
    tls: Tls | None = Field(None, description="Serve HTTPS.")
    plain_off_loopback: bool = Field(False, description="Allow HTTP without TLS off loopback.")

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if self.listen and not self.token:
            raise ValueError("the API needs a token of 24 characters or more")
        if self.listen and not (is_loopback(self.listen) or self.tls or self.plain_off_loopback):
            raise ValueError("to listen off loopback, set tls, or plain_off_loopback = true")
        return self


class Webhook(Section):
    url: str = Field(pattern="^https?://", description="Where outcomes and alerts are posted.")
    secret: SecretStr = Field(min_length=24, description="The key that signs them.")


class Settings(Section):
    dialogue: DialogueSettings = Field(default_factory=DialogueSettings)
    decision: DecisionSettings = Field(default_factory=DecisionSettings)
    sip: SipSettings = Field(default_factory=SipSettings)
    route: Route = Field(default_factory=Route)
    dialled: dict[str, Route] = Field({}, description="Routes for particular dialled numbers.")
    channel: ChannelSettings = Field(default_factory=ChannelSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    recordings: RecordingSettings = Field(default_factory=RecordingSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    webhook: Webhook | None = None

    def route_for(self, dialled: str) -> Route:
        """The general route, overlaid with the dialled number's. `sip:es@…` is Spanish."""
        own = self.dialled.get(dialled, Route()).model_dump(exclude_unset=True)
        named = {"language": dialled} if dialled in self.dialogue.languages else {}
        return self.route.model_copy(update=named | own)
