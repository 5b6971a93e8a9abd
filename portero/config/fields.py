"""The kinds of value that settings have."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    ValidationInfo,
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
Networks = Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, populate_by_name=True
    )


class Tls(Section):
    certificate: Place = Field(description="The certificate chain, in PEM.")
    key: Place = Field(description="Its private key.")
