"""Which lines a site's settings ask for."""

import logging
from collections.abc import Iterator
from functools import partial

from portero.config.settings import Settings
from portero.errors import PorteroError
from portero.ivr.lines.listener import StreamListener, Take
from portero.ivr.lines.sip.process import NO_PJSUA2, has_pjsua2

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


def stream_listeners(settings: Settings, take: Take) -> Iterator[StreamListener]:
    if audiosocket := settings.lines.audiosocket:
        from portero.ivr.lines.audiosocket import AudioSocketLine

        yield StreamListener(
            "AudioSocket", audiosocket, partial(AudioSocketLine, audiosocket), take
        )
    if twilio := settings.lines.twilio:
        from portero.ivr.lines.twilio import TwilioLine

        yield StreamListener("Twilio", twilio, partial(TwilioLine, twilio), take)
    if browser := settings.lines.browser:
        from portero.ivr.lines.browser import BrowserLine

        make = partial(BrowserLine, browser.origins, settings.dialogue)
        yield StreamListener("browser", browser, make, take)
