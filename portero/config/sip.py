"""The settings of SIP."""

import ipaddress
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from portero.config.fields import Address, Networks, Section, SipUri, Tls, is_loopback


class Registration(Section):
    uri: SipUri = Field(description="Portero's address at the PBX or trunk.")
    registrar: SipUri = Field(description="Where to register.")
    user: str = Field(description="The user name for digest authentication.")
    password: SecretStr = Field(SecretStr(""), description="Its password. `serve` needs it.")


class SipSettings(Section):
    listen: Address = Field("127.0.0.1:5060", description="Where calls are answered.")
    lines: int = Field(4, ge=1, le=1000, description="Calls at once. Over 4 needs Kamailio.")
    allow: Networks = Field(
        (), description="The networks that may call. Needed, as is Kamailio, off loopback."
    )
    trusted: Networks = Field(
        (), description="The networks whose calls may name the account, purpose and language."
    )
    kamailio: bool = Field(
        True, description="Use Kamailio if it is installed. Only loopback can do without it."
    )
    public_address: ipaddress.IPv4Address | None = Field(
        None, description="The address that peers see, behind NAT."
    )
    rtp_port: int = Field(
        0, ge=0, le=60000, description="The first media port; 20 follow a worker. 0 takes any."
    )
    srtp: Literal["off", "optional", "required"] | None = Field(
        None, description="Encrypted media (SDES). `optional` behind Kamailio, and else `off`."
    )
    tls: Tls | None = Field(None, description="Also answer TLS, on the next port up.")
    registration: Registration | None = Field(None, description="Register to a PBX or trunk.")
    drain_seconds: float = Field(30, ge=0, description="How long calls may go on after SIGTERM.")

    @property
    def allowed(self) -> list[str]:
        return [str(network) for network in self.allow] or ["127.0.0.0/8"]

    def trusts(self, address: str) -> bool:
        return any(ipaddress.ip_address(address) in network for network in self.trusted)

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if self.listen.startswith("0.0.0.0:"):
            raise ValueError("listen should name one address of this host, not 0.0.0.0")
        if not is_loopback(self.listen) and not self.allow:
            raise ValueError('to listen off loopback, say who may call: allow = ["10.0.0.0/24"]')
        return self
