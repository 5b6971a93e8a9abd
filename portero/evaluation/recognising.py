"""The recogniser alone, on a file."""

from pathlib import Path

from portero.codecs.files import Side
from portero.engines.recognition.recogniser import Recogniser
from portero.engines.recognition.utterance import Utterance
from portero.errors import PorteroError
from portero.languages.language import Language
from portero.replay.recorded_call import read_call


def recognise_file(
    recogniser: Recogniser,
    path: Path,
    language: Language,
    length: int | None,
    side: Side | None,
    call: int | None = None,
) -> tuple[str | None, float]:
    """The digits and the confidence. A capture in which no number is spoken gives its keys."""
    recorded = read_call(path, side, call)
    try:
        _, recognition = Utterance.of(recorded.caller, language, recogniser).number(length)
    except PorteroError as error:
        raise PorteroError(f"{path}: {error}") from None
    if recognition.readings:
        return recognition.readings[0].digits, recognition.confidence
    keyed = "".join(key.key for _, key in recorded.keys if key.key.isdecimal())
    return (keyed, 1) if keyed and length in (None, len(keyed)) else (None, 0)
