"""portero doctor"""

from collections.abc import Callable, Iterator

import typer

from portero.config.errors import Refusal

Check = tuple[str, Callable[[], str], bool]
"""A name; a check that says what it found, or raises `Refusal`; and whether calls need it."""


def doctor() -> None:
    """Say what is installed, what is missing, and what would mend it. Changes nothing.

    Example: portero doctor
    """
    broken = False
    for name, check, needed in _checks():
        try:
            mark, found = "ok", check()
        except Refusal as error:
            mark, found = "MISSING" if needed else "optional", str(error)
            broken |= needed
        print(f"{mark:9} {name:10} {found}")
    raise typer.Exit(broken)


def _checks() -> Iterator[Check]:
    from portero.accounts.vault import Vault
    from portero.codecs.catalogue import codec
    from portero.codecs.channel import Channel
    from portero.config.sources import home, load, settings_file
    from portero.engines import campp, hub, whisper
    from portero.ivr.prompts import Prompts
    from portero.ivr.sip import exchange, kamailio, process

    def settings() -> str:
        Channel.of(load().channel)
        return (
            str(settings_file())
            if settings_file().exists()
            else f"the defaults; no {settings_file()}"
        )

    def store() -> str:
        if load().store.redis is None and not (home() / "portero.db").exists():
            return f"none yet; one will be made in {home()}"
        return str(Vault.open(load().store).store)

    def prompts() -> str:
        Prompts(load().dialogue)
        return ", ".join(load().dialogue.languages)

    def port() -> str:
        exchange.check_free(load().sip.listen)
        return f"{load().sip.listen} is free"

    def model(which: hub.Model) -> str:
        return str(
            _or(
                which.find(),
                f"{which.title} is not here yet. `portero demo` fetches it from"
                f" huggingface.co/{which.repository}; or put {which.file} in the folder"
                " PORTERO_MODELS",
            )
        )

    def encoder(name: str) -> str:
        codec(name).encoder()
        return "can be simulated"

    yield "settings", settings, True
    yield "store", store, True
    yield "prompts", prompts, True
    yield "pjsua2", lambda: _or(process.has_pjsua2() and "installed", process.NO_PJSUA2), True
    yield "SIP port", port, False
    yield (
        "Whisper",
        lambda: str(whisper.converted()) if whisper.converted().exists() else model(whisper.MODEL),
        False,
    )
    yield "CAM++", lambda: model(campp.MODEL), False
    yield "Kamailio", lambda: _or(kamailio.find_kamailio(), kamailio.NO_KAMAILIO), False
    yield "G.729", lambda: encoder("g729"), False
    yield "AMR", lambda: encoder("amr"), False


def _or(found: object, remedy: str) -> str:
    if not found:
        raise Refusal(remedy)
    return str(found)
