"""The prompts, in Kokoro's voices. Only those whose file is missing are rendered.

python -m training.prompts [LANGUAGE...]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from portero.codecs.audio import RATE, Audio, at_level, silence, trimmed
from portero.codecs.ffmpeg import frame_of
from portero.engines.recognition.recogniser import Recogniser, candidates
from portero.languages.language import SHIPPED, Language, language
from training import espeak
from training.kokoro import Kokoro
from training.strings import faded

# Kokoro's voice, and eSpeak NG's for the pronunciation. Kokoro has no Catalan, Galician or
# Basque voice, and eSpeak NG has no Galician.
VOICES = {
    "en": ("af_heart", "en-us"),
    "es": ("ef_dora", "es"),
    "fr": ("ff_siwis", "fr"),
    "ca": ("ef_dora", "ca"),
    "gl": ("ef_dora", "es"),
    "eu": ("ef_dora", "eu"),
}
# What eSpeak NG gets wrong: spellings to change before it, and sounds after.
_RESPELT = {"gl": {"x": "j", "nha": "na"}}
_SOUNDS = {
    "en": {"ɜː": "ɜɹ", "ɾ": "T"},
    "ca": {
        "ɐ": "ə",
        "ʊ": "u",
        "ʋ": "b",
        "jɕ": "ʃ",
        "ɕ": "ʃ",
        "ʑ": "ʒ",
        "ɾr": "r",
        "mɾ": "mpɾ",
        "pə ": "pəɾ ",
    },
    "gl": {"x": "ʃ", "eʊ": "eu", "ow": "ou"},
}


def pronounced(text: str, code: str) -> str:
    """IPA, with the punctuation kept."""
    text = text.replace("PIN", "pin")
    for old, new in _RESPELT.get(code, {}).items():
        text = text.replace(old, new)
    clauses = re.findall(r"([^,.]+)([,.]?)", text)
    ipa = " ".join(espeak.ipa(words, VOICES[code][1]) + mark for words, mark in clauses)
    for old, new in _SOUNDS.get(code, {}).items():
        ipa = ipa.replace(old, new)
    return ipa.replace("ː", "")


def write_opus(path: Path, audio: Audio) -> None:
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w", "ogg", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("libopus", RATE, layout="mono", bit_rate=22_000)
        container.mux([*stream.encode(frame_of(audio)), *stream.encode(None)])


def misfit(recogniser: Recogniser, audio: Audio, own: Language, digit: str) -> float:
    """How far the audio is from being that digit and nothing else, in nats."""
    found = candidates(recogniser.posteriors(audio, own.code), own.grammar, 1)
    return found.costs.get(digit, 99) if found else 99


def _digits(kokoro: Kokoro, own: Language, digit: str) -> Iterator[Audio]:
    word = own.grammar.words[own.grammar.spell(digit)[0]][0]
    voice = {VOICES[own.code][0]: 1}
    yield kokoro.say([word + "."], voice)[0]
    for before in "074":  # as the end of a list, and in the middle of one
        other = own.grammar.words[own.grammar.spell(before)[0]][0]
        yield faded(kokoro.say([other + ",", word + "."], voice)[1])
        yield faded(kokoro.say([other + ",", word + ",", other + "."], voice, 0.9)[1])


def _clearest(kokoro: Kokoro, own: Language, digit: str, recogniser: Recogniser) -> Audio:
    """Kokoro adds stray sounds to some words when they stand alone."""
    tried = []
    for audio in _digits(kokoro, own, digit):
        tried.append((misfit(recogniser, audio, own, digit), audio))
        if tried[-1][0] < 0.3:
            break
    return min(tried, key=lambda each: each[0])[1]


def render(kokoro: Kokoro, own: Language) -> None:
    voice = {VOICES[own.code][0]: 1.0}
    for name, text in own.texts.items():
        usual = text == language(own.code).texts[name]
        if not (path := own.folders[-1 if usual else 0] / "prompts" / f"{name}.opus").exists():
            [audio] = kokoro.say([pronounced(text, own.code)], voice)
            write_opus(path, _finished(audio))


def render_digits(kokoro: Kokoro, recogniser: Recogniser, own: Language) -> None:
    folder = SHIPPED / own.code / "prompts"
    for digit in "0123456789":
        if not (path := folder / f"digit_{digit}.opus").exists():
            write_opus(path, _finished(_clearest(kokoro, own, digit, recogniser)))


def _finished(audio: Audio) -> Audio:
    return np.concatenate([at_level(trimmed(audio), -22), silence(0.02)])


if __name__ == "__main__":
    speaker = Kokoro()
    for each in sys.argv[1:] or VOICES:
        render(speaker, language(each))
        render(speaker, language(each, variant="pound"))
        render_digits(speaker, Recogniser(), language(each))
