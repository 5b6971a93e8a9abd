"""Inside a worker: pjsua2's settings."""

import ctypes
from contextlib import suppress
from typing import Any

import pjsua2 as pj

from portero.errors import PorteroError
from portero.ivr.lines.sip import native
from portero.ivr.lines.sip.port import FRAME_BYTES
from portero.ivr.lines.sip.wheel import IS_WHEEL, g729
from portero.ivr.lines.sip.worker_config import RTP_PORTS_A_CALL, WorkerConfig

_CODECS = ("PCMA/8000", "PCMU/8000", "G722/16000", "G729/8000", "GSM/8000")
_MOST_JITTER = 300  # milliseconds
_SRTP = {
    "off": pj.PJMEDIA_SRTP_DISABLED,
    "optional": pj.PJMEDIA_SRTP_OPTIONAL,
    "required": pj.PJMEDIA_SRTP_MANDATORY,
}


def most_calls() -> int:
    """As fixed when pjproject was compiled."""
    return int(pj.UaConfig().maxCalls)


def start(config: WorkerConfig) -> Any:
    endpoint, settings = pj.Endpoint(), pj.EpConfig()
    endpoint.libCreate()
    settings.logConfig.level = settings.logConfig.consoleLevel = 0  # its log would show keys
    settings.uaConfig.threadCnt, settings.uaConfig.mainThreadOnly = 0, True
    settings.uaConfig.userAgent = "Portero"
    if config.proxy:
        settings.uaConfig.outboundProxies.append(f"sip:{config.proxy};lr")
    media = settings.medConfig
    media.clockRate, media.noVad, media.ecTailLen = 8000, True, 0
    media.hasIoqueue, media.threadCnt = False, 0  # `libHandleEvents` reads the media too
    _discard_no_frames(media)
    endpoint.libInit(settings)
    transport = pj.TransportConfig()
    transport.boundAddress, transport.port = config.host, config.port
    transport.publicAddress = config.public_host
    endpoint.transportCreate(pj.PJSIP_TRANSPORT_UDP, transport)
    endpoint.libStart()
    return endpoint


class Conference:
    """pjsua2's bridge, which moves audio between calls and ports. It has no clock of its own."""

    def __init__(self) -> None:
        self._port = native.call("pjsua_set_no_snd_dev")
        unused = native.keep(ctypes.create_string_buffer(FRAME_BYTES))
        self._frame = native.keep(native.Frame(data=unused, size=FRAME_BYTES))

    def tick(self) -> None:
        """Move one frame each way for every call."""
        native.call("pjmedia_port_get_frame", self._port, self._frame)


def enable_codecs(endpoint: Any) -> list[str]:
    """Returns the names of those that this build has."""
    if IS_WHEEL:
        with suppress(PorteroError):  # libbcg729 is optional
            g729.register()
    endpoint.codecSetPriority("*", 0)
    names = []
    for rank, codec in enumerate(_CODECS):
        with suppress(pj.Error):
            endpoint.codecSetPriority(codec, 200 - rank)
            names.append(codec.partition("/")[0])
    return names


def account_settings(config: WorkerConfig) -> Any:
    settings = pj.AccountConfig()
    settings.idUri = f"sip:portero@{config.public_host}"
    media = settings.mediaConfig
    media.transportConfig.boundAddress = config.media_host
    media.transportConfig.publicAddress = config.public_media_host
    media.transportConfig.port = config.rtp_port
    media.transportConfig.portRange = RTP_PORTS_A_CALL * most_calls() - 2
    media.srtpUse, media.srtpSecureSignaling = _SRTP[config.srtp], 0
    media.lockCodecEnabled = False
    if config.credentials:
        user, password = config.credentials
        settings.sipConfig.authCreds.append(pj.AuthCredInfo("digest", "*", user, 0, password))
    if given := config.registration:
        settings.idUri, settings.regConfig.registrarUri = given["uri"], given["registrar"]
        settings.regConfig.retryIntervalSec = 30
        if "contact" in given:
            settings.sipConfig.contactForced = given["contact"]
            settings.natConfig.contactRewriteUse = 0
    return settings


def _discard_no_frames(media: Any) -> None:
    """To win back the delay of a late packet, the jitter buffer would cut pieces out of a PIN."""
    media.jbMax = _MOST_JITTER
    if isinstance(choice := media.jbDiscardAlgo, int):
        media.jbDiscardAlgo = 0
    else:  # where SWIG was not shown this enum, it gives a pointer to a copy of it
        ctypes.c_int.from_address(int(choice)).value = 0
        media.jbDiscardAlgo = choice
