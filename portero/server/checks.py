"""What `serve` refuses in the settings, apart from SIP's. `doctor` asks here too."""

import os
import ssl

from portero.codecs.channel import Channel
from portero.config.settings import Settings
from portero.engines.recognition.search import Search
from portero.engines.speaker.calibration import SeedFile
from portero.errors import PorteroError
from portero.ivr.prompts import Prompts
from portero.languages.language import language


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
