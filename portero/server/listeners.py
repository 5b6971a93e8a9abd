"""Which lines over TCP a site's settings ask for."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from portero.config.fields import Tls
from portero.config.lines import ListenerSettings
from portero.config.settings import Settings
from portero.ivr.lines.connection import Connection
from portero.ivr.lines.stream import StreamLine


class StreamKind(NamedTuple):
    name: str
    settings: ListenerSettings
    make: Callable[[Connection], StreamLine]
    tls: Tls | None = None


def stream_kinds(settings: Settings) -> list[StreamKind]:
    """Each is imported only if it is used."""
    kinds = []
    if asterisk := settings.lines.audiosocket:
        from portero.ivr.lines.audiosocket import AudioSocketLine

        kinds.append(StreamKind("AudioSocket", asterisk, partial(AudioSocketLine, asterisk)))
    if twilio := settings.lines.twilio:
        from portero.ivr.lines.twilio import TwilioLine

        kinds.append(StreamKind("Twilio", twilio, partial(TwilioLine, twilio), twilio.tls))
    if browser := settings.lines.browser:
        from portero.ivr.lines.browser import BrowserLine

        make = partial(BrowserLine, browser.origins, settings.dialogue)
        kinds.append(StreamKind("browser", browser, make, browser.tls))
    return kinds
