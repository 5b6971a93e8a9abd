"""portero doctor"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import typer

from portero.errors import PorteroError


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
    from portero.codecs.channel import Channel
    from portero.config.settings import default_home
    from portero.config.sources import load, settings_file
    from portero.ivr.lines.sip.addresses import check_free
    from portero.ivr.prompts import Prompts

    def source() -> object:
        Channel.of(load().channel)
        load().check_secrets()
        return (
            settings_file(default_home())
            if settings_file(default_home()).exists()
            else f"the defaults; no {settings_file(default_home())}"
        )

    yield Check("settings", source, needed=True)
    try:
        settings = load()
    except PorteroError:
        return  # the check above says why

    def prompts() -> str:
        Prompts(settings.dialogue)
        return ", ".join(settings.dialogue.languages)

    def port() -> str:
        check_free(settings.sip.listen)
        return f"{settings.sip.listen} is free"

    yield Check("store", lambda: integrity.check_site(settings), needed=True)
    yield Check("prompts", prompts, needed=True)
    yield Check("SIP port", port)


def _of_the_machine() -> Iterator[Check]:
    from portero.codecs.catalogue import codec
    from portero.engines import hub
    from portero.engines.recognition import whisper
    from portero.engines.speaker import campp
    from portero.ivr.lines.sip.kamailio import NO_KAMAILIO, find_kamailio
    from portero.ivr.lines.sip.process import NO_PJSUA2, has_pjsua2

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
    yield Check("pjsua2", lambda: _or(has_pjsua2() and "installed", NO_PJSUA2), needed=True)
    yield Check("Whisper", lambda: encoder if encoder.exists() else model(whisper.MODEL))
    yield Check("CAM++", lambda: model(campp.MODEL))
    yield Check("Kamailio", lambda: _or(find_kamailio(), NO_KAMAILIO))
    yield Check("G.729", lambda: simulated("g729"))
    yield Check("AMR", lambda: simulated("amr"))


def _or(found: object, remedy: str) -> object:
    if not found:
        raise PorteroError(remedy)
    return found
