"""Whether SIP can start with these settings. `serve` and `doctor` both ask here."""

import socket
import ssl

from portero.config.fields import Tls, is_loopback, split_address
from portero.config.settings import Settings
from portero.config.sip import SipSettings
from portero.errors import PorteroError
from portero.ivr.lines.sip.addresses import check_free
from portero.ivr.lines.sip.kamailio import NO_KAMAILIO, Kamailio
from portero.ivr.lines.sip.layout import uses_kamailio
from portero.ivr.lines.sip.process import installed_build

_NO_LANDLOCK = (
    "this kernel has no Landlock, so a SIP worker that is broken into can read the key file;"
    " use Linux 5.13 or later, with Landlock on"
)
_UDP_ALONE = "without Kamailio, SIP is answered on UDP alone: TCP and sips: addresses need it"


def check_sip(settings: Settings) -> None:
    """Raises `PorteroError` for all that `serve` would refuse, except a port that is not free."""
    sip, most = settings.sip, installed_build().calls
    needs = {
        "sip.listen is off loopback": not is_loopback(sip.listen),
        f"sip.lines is over {most}": sip.lines > most,
        "sip.tls is set": sip.tls,
    }
    for reason in filter(needs.get, needs):
        if not uses_kamailio(sip):
            remedy = NO_KAMAILIO if sip.kamailio else "That needs Kamailio; remove sip.kamailio"
            raise PorteroError(f"{reason}. {remedy}")
    _check_targets(settings)
    if sip.tls:
        if split_address(sip.listen)[1] == 65_535:
            raise PorteroError("TLS takes the port after sip.listen's, so choose a lower one")
        _check_certificate(sip.tls)
        Kamailio(sip, 1, {}).check()


def describe_sip(settings: SipSettings) -> str:
    build, front = installed_build(), "behind" if uses_kamailio(settings) else "without"
    return f"pjsua2 {build.version} {front} Kamailio; calls can use {', '.join(build.codecs)}"


def shortcomings(settings: SipSettings) -> list[str]:
    """What this host lacks, though SIP can start."""
    lacks = {_UDP_ALONE: not uses_kamailio(settings), _NO_LANDLOCK: not installed_build().confined}
    return list(filter(lacks.get, lacks))


def check_ports_are_free(settings: SipSettings) -> None:
    host, port = split_address(settings.listen)
    ports = [(socket.SOCK_DGRAM, port)]
    ports += [(socket.SOCK_STREAM, port)] * uses_kamailio(settings)
    ports += [(socket.SOCK_STREAM, port + 1)] * bool(settings.tls)
    for kind, number in ports:
        check_free(f"{host}:{number}", kind)


def _check_targets(settings: Settings) -> None:
    """Of the addresses that Portero itself would call."""
    targets = [settings.sip.registration.registrar] if settings.sip.registration else []
    for route in map(settings.route_for, ["", *settings.dialled]):
        if route.transfer == "bridge":
            targets += filter(None, [route.service, route.agent])
    for target in targets:
        transport = target.lower().partition(";transport=")[2].partition(";")[0] or "udp"
        if target.startswith("sips:") or transport not in ("udp", "tcp"):
            raise PorteroError(f"{target}: Portero registers and bridges over UDP or TCP only")
        if transport == "tcp" and not uses_kamailio(settings.sip):
            raise PorteroError(f"{target} is reached over TCP. {NO_KAMAILIO}")


def _check_certificate(tls: Tls) -> None:
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tls.certificate, tls.key, password="")
    except OSError as error:
        raise PorteroError(
            f"sip.tls: {tls.certificate} and {tls.key} should be a certificate and its"
            f" unencrypted key, in PEM: {error.strerror}"
        ) from None
