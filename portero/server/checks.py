"""What `serve` refuses in the settings, and whether it answers SIP. `doctor` asks here too."""

import logging
import os
import ssl

from portero.codecs.channel import Channel
from portero.config.settings import Settings
from portero.engines.recognition.search import Search
from portero.engines.speaker.calibration import SeedFile
from portero.errors import PorteroError
from portero.ivr.lines.sip.process import NO_PJSUA2, has_pjsua2
from portero.ivr.prompts import Prompts
from portero.languages.language import language

log = logging.getLogger(__name__)

_OTHER_WAYS = "set http.listen (docs/http.md), or another line (docs/lines.md)"


def answers_sip(settings: Settings) -> bool:
    """Without pjsua2 the rest is served, unless the operator has named an address for SIP."""
    lines = settings.lines
    others = settings.http.listen or lines.audiosocket or lines.twilio or lines.browser
    if not lines.sip:
        if not others:
            raise PorteroError(f"SIP is off, and there is nothing else to serve; {_OTHER_WAYS}")
        return False
    if has_pjsua2():
        return True
    if not others:
        raise PorteroError(f"{NO_PJSUA2}. To serve without SIP, {_OTHER_WAYS}")
    if "listen" in settings.sip.model_fields_set:
        raise PorteroError(f"{NO_PJSUA2}. To serve without SIP, pass --no-sip")
    log.warning("SIP is off, since pjsua2 is not installed")
    return False


def check_settings(settings: Settings) -> None:
    settings.check_secrets()
    Channel.of(settings.channel)
    Prompts(settings.dialogue, settings.languages)
    for code in settings.languages:
        Search(language(code, settings.dialogue.folder).grammar)
    if settings.decision.calibration:
        SeedFile.load(settings.decision.calibration)
    _check_certificates(settings)
    if folder := settings.recordings.folder:
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise PorteroError(f"recordings.folder: {nearest} is not a folder that can be written")


def _check_certificates(settings: Settings) -> None:
    sections = {
        "http": settings.http,
        "lines.twilio": settings.lines.twilio,
        "lines.browser": settings.lines.browser,
    }
    for name, section in sections.items():
        if tls := section and section.tls:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                    tls.certificate, tls.key, password=""
                )
            except OSError:
                raise PorteroError(
                    f"{name}.tls: {tls.certificate} and {tls.key} should be a certificate and its"
                    " unencrypted key, in PEM"
                ) from None
