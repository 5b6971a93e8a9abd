"""The recogniser alone, on a file."""

from pathlib import Path

from portero.codecs.files import Side
from portero.config.errors import Refusal
from portero.config.language import Language
from portero.engines.recogniser import Recogniser
from portero.ivr.replay.tape import read_tape


def recognise_file(
    recogniser: Recogniser, path: Path, language: Language, length: int | None, side: Side | None
) -> tuple[str | None, float]:
    """The digits and the confidence. A capture in which no number is spoken gives its keys."""
    tape = read_tape(path, side)
    try:
        hearing = recogniser.read(
            recogniser.sounds(tape.caller, language.code), language.grammar, length
        )
    except Refusal as error:
        raise Refusal(f"{path}: {error}") from None
    if hearing.readings:
        return hearing.readings[0].digits, hearing.confidence
    keyed = "".join(key.key for _, key in tape.keys if key.key.isdecimal())
    return (keyed, 1) if keyed and length in (None, len(keyed)) else (None, 0)
