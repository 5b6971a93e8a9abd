"""Which workers a site's settings call for, and on which ports."""

from dataclasses import dataclass, replace

from portero.config.fields import split_address
from portero.config.sip import SipSettings
from portero.ivr.lines.sip.addresses import free_ports
from portero.ivr.lines.sip.kamailio import find_kamailio
from portero.ivr.lines.sip.process import installed_build, nth
from portero.ivr.lines.sip.worker_config import WorkerConfig

_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Layout:
    workers: list[WorkerConfig]
    bridges: WorkerConfig
    """For the first of the workers that are started later, to bridge calls."""
    proxy_port: int = 0
    """Where Kamailio meets the workers, if it is used."""


def uses_kamailio(settings: SipSettings) -> bool:
    return settings.kamailio and find_kamailio() is not None


def plan(settings: SipSettings, apology: str) -> Layout:
    """For settings that have passed `check`."""
    host, port = split_address(settings.listen)
    public, most = str(settings.public_address or host), installed_build().calls
    lines = [min(most, left) for left in range(settings.lines, 0, -most)]
    base = WorkerConfig(
        host, 0, public, host, public, settings.rtp_port, srtp=settings.srtp or "off"
    )
    proxy_port, ports = 0, [port]
    if uses_kamailio(settings):
        proxy_port, *ports = free_ports(len(lines) + 1)
        base = replace(base, host=_LOOPBACK, public_host=_LOOPBACK)
        base = replace(base, proxy=f"{_LOOPBACK}:{proxy_port}", srtp=settings.srtp or "optional")
    answering = replace(base, allow=settings.allowed, apology=apology)
    workers = [
        replace(nth(answering, index), port=ports[index], lines=count)
        for index, count in enumerate(lines)
    ]
    bridges = nth(base, len(lines))
    if given := settings.registration:
        credentials = given.user, given.password.get_secret_value()
        registration = {"uri": given.uri, "registrar": given.registrar}
        if proxy_port:  # it needs a worker of its own: with Kamailio's contact, no ACK would come
            registration["contact"] = f"<{given.uri.partition('@')[0]}@{public}:{port}>"
            workers.append(base)
        workers[-1] = replace(workers[-1], registration=registration, credentials=credentials)
        bridges = replace(bridges, credentials=credentials)
    return Layout(workers, bridges, proxy_port)
