"""portero doctor"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import typer

from portero.errors import PorteroError

if TYPE_CHECKING:
    from portero.config.settings import Settings


class Check(NamedTuple):
    name: str
    look: Callable[[], object]
    """Says what it found, or raises `PorteroError`."""
    needed: bool = False


def doctor() -> None:
    """Say what is installed, what is missing, and what would mend it. Changes nothing.

    Example: portero doctor
    """
    broken = False
    for name, look, needed in [*_of_the_site(), *_of_the_machine()]:
        try:
            mark, found = "ok", look()
        except PorteroError as error:
            mark, found = "MISSING" if needed else "optional", error
            broken |= needed
        print(f"{mark:9} {name:10} {found}")
    raise typer.Exit(broken)


def _of_the_site() -> Iterator[Check]:
    from portero.accounts import integrity
    from portero.config.sources import load, settings_file

    try:
        settings = load()
    except PorteroError as error:
        yield Check("settings", partial(_or, None, str(error)), needed=True)
        return

    def source() -> object:
        from portero.server.checks import check_settings

        check_settings(settings)
        path = settings_file(settings.home)
        return path if path.exists() else f"the defaults; no {path}"

    yield Check("settings", source, needed=True)
    yield Check("store", lambda: integrity.check_site(settings), needed=True)
    yield Check("threshold", lambda: _threshold(settings), needed=True)
    yield from _of_sip(settings)


def _threshold(settings: "Settings") -> object:
    from portero.accounts.opening import is_new
    from portero.accounts.repository import AccountRepository
    from portero.auth.services import Services
    from portero.engines.speaker import campp
    from portero.engines.speaker.verifier import SpeakerVerifier

    if is_new(settings):
        return "the shipped prior, until there are accounts"
    verifier = SpeakerVerifier.load(settings.decision.calibration, neural=bool(campp.MODEL.find()))
    return Services(settings, AccountRepository.open(settings), verifier).cohort.report(
        settings.decision.false_accept_rate
    )


def _of_sip(settings: "Settings") -> Iterator[Check]:
    from portero.ivr.lines.sip import checks
    from portero.server.checks import answers_sip

    try:
        if not answers_sip(settings):
            return
        checks.check_sip(settings)
    except PorteroError as error:
        yield Check("pjsua2", partial(_or, None, str(error)), needed=True)
        return

    def port() -> str:
        checks.check_ports_are_free(settings.sip)
        return f"{settings.sip.listen} is free"

    yield Check("pjsua2", lambda: checks.describe_sip(settings.sip))
    yield Check("SIP port", port)
    for lack in checks.shortcomings(settings.sip):
        yield Check("SIP", partial(_or, None, lack))


def _of_the_machine() -> Iterator[Check]:
    from portero.codecs.catalogue import codec
    from portero.engines import hub
    from portero.engines.recognition import whisper
    from portero.engines.speaker import campp
    from portero.ivr.lines.sip.kamailio import NO_KAMAILIO, find_kamailio

    def model(which: hub.Model) -> object:
        remedy = (
            f"{which.title} is not here yet. `portero demo` fetches it from"
            f" huggingface.co/{which.repository}; or put {which.file} in the folder PORTERO_MODELS"
        )
        return _or(which.find(), remedy)

    def simulated(name: str) -> str:
        codec(name).encoder()
        return "can be simulated"

    encoder = hub.cache() / whisper.GRAPH
    yield Check("Whisper", lambda: encoder if encoder.exists() else model(whisper.MODEL))
    yield Check("CAM++", lambda: model(campp.MODEL))
    yield Check("Kamailio", lambda: _or(find_kamailio(), NO_KAMAILIO))
    yield Check("G.729", lambda: simulated("g729"))
    yield Check("AMR", lambda: simulated("amr"))


def _or(found: object, remedy: str) -> object:
    if not found:
        raise PorteroError(remedy)
    return found
