"""Digits wrong, refusals of what is no number, and the confidence's calibration.

python -m benchmarks.recognition CORPUS [--peers]
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from portero.codecs import tones
from portero.codecs.audio import RATE, Audio, silence
from portero.codecs.files import read
from portero.engines.recognition.recogniser import Recogniser
from portero.engines.recognition.utterance import Utterance
from portero.evaluation.conditions import in_babble
from portero.evaluation.manifest import Recording, read_corpus
from portero.evaluation.rates import digit_errors
from portero.evaluation.strings import SPLICED, DigitString, strings
from portero.languages.language import language
from training import splits

Hear = Callable[[Audio, str, int], str | None]
STRINGS = 60


def drawn(recordings: Sequence[Recording], count: int) -> list[DigitString]:
    """Strings spliced from single digits, by each speaker in turn."""
    rng = np.random.default_rng(0)
    singles = [each for each in recordings if len(each.digits) == 1]
    voices = [
        [each for each in singles if each.speaker == name]
        for name in sorted({e.speaker for e in singles})
    ]
    chosen = [
        tuple(own[i] for i in rng.integers(len(own), size=SPLICED))
        for n in range(count)
        for own in [voices[n % len(voices)]]
    ]
    return [DigitString("".join(part.digits for part in parts), parts) for parts in chosen]


def sets(root: Path) -> dict[str, list[DigitString]]:
    def tests(corpus: str) -> list[Recording]:
        return splits.recordings(root, corpus, "test")

    single = language("en").grammar.digit_words.keys()
    an4 = [spoken for spoken in strings(tests("an4")) if len(spoken.parts) == 1]
    plain = [spoken for spoken in an4 if set(spoken.parts[0].text.split()) <= single]
    return {
        "English, digit by digit (AN4)": plain,
        "English, grouped (AN4)": [spoken for spoken in an4 if spoken not in plain],
        "English, Mandarin-accented children (speechocean762)": list(
            strings(tests("speechocean762"))
        ),
        "English, spliced (FSDD)": drawn(tests("fsdd"), STRINGS),
        "English, own microphones, spliced (Speech Commands)": drawn(
            tests("speechcommands"), 2 * STRINGS
        ),
    } | {
        f"{code}, spliced": drawn(
            [each for each in tests("numbers") if each.language == code], STRINGS
        )
        for code in ("es", "fr", "ca", "gl", "eu")
    }


def voices_of(root: Path, *folders: str) -> list[Recording]:
    return [
        each
        for each in read_corpus(root / "numbers")
        if f"{each.language}/{each.speaker}" in folders
    ]


def held_out_talk(root: Path) -> list[Audio]:
    return [read(each.path) for each in splits.recordings(root, "librispeech", "test")]


def portero(recogniser: Recogniser, confidences: list[float] | None = None) -> Hear:
    def hear(audio: Audio, code: str, length: int) -> str | None:
        _, recognition = Utterance.of(audio, language(code), recogniser).number(length)
        if confidences is not None:
            confidences.append(recognition.confidence)
        return recognition.readings[0].digits if recognition.readings else None

    return hear


def run(
    hear: Hear, spoken: Sequence[DigitString], talk: Sequence[Audio] = (), codec: str = "gsm"
) -> tuple[float, float, list[bool]]:
    """Digits wrong, CPU ms a string, and which strings were right. In babble, given `talk`."""
    rng = np.random.default_rng(0)
    audios = [
        in_babble(each.audio(), talk, rng, then=codec) if talk else each.audio() for each in spoken
    ]
    start = time.process_time()
    heard = [
        hear(audio, each.language, len(each.digits))
        for audio, each in zip(audios, spoken, strict=True)
    ]
    took = 1000 * (time.process_time() - start) / len(spoken)
    errors = [digit_errors(each.digits, digits) for each, digits in zip(spoken, heard, strict=True)]
    return (
        sum(errors) / sum(len(each.digits) for each in spoken),
        took,
        [not each for each in errors],
    )


def not_numbers(root: Path) -> Iterator[tuple[str, str, list[Audio]]]:
    words = language("en").grammar.words.keys()
    yield "noise", "en", [noise[: 8 * RATE] for noise in splits.noises(root, test=True)]
    yield (
        "silence and tones",
        "en",
        [
            silence(3),
            tones.chord([425], 3),
            np.concatenate([tones.tone(key, 0.2) for key in "402871"]),
        ],
    )
    yield "sentences", "en", held_out_talk(root)[::2]
    sentences = [e for e in splits.recordings(root, "commonvoice", "test") if " " in e.text]
    for code in ("es", "fr", "ca", "eu"):
        yield f"sentences, {code}", code, [read(e.path) for e in sentences if e.language == code]
    for name, corpus in (
        ("spelt words and commands", "an4"),
        ("single other words", "speechcommands"),
    ):
        yield (
            name,
            "en",
            [
                read(e.path)
                for e in splits.recordings(root, corpus, "test")
                if not words & set(e.text.split())
            ][:60],
        )


def main(root: Path, *, peers: bool) -> None:
    recogniser, talk, confidences, rights = (
        Recogniser(),
        held_out_talk(root),
        list[float](),
        list[bool](),
    )
    print("| Speech | Voices | Digits | Clean | Noisy |")
    for name, spoken in sets(root).items():
        results = [run(portero(recogniser, confidences), spoken, noise) for noise in ((), talk)]
        rights += results[0][2] + results[1][2]
        counts = (
            len({each.parts[0].speaker for each in spoken}),
            sum(len(each.digits) for each in spoken),
        )
        print(
            f"| {name} | {counts[0]} | {counts[1]} | {results[0][0]:.1%} | {results[1][0]:.1%} |",
            flush=True,
        )

    print("\n| Confidence | Strings | Mean | Right |")
    stated, right = np.array(confidences), np.array(rights)
    for low, high in ((0, 0.5), (0.5, 0.9), (0.9, 0.99), (0.99, 1)):
        if (inside := (stated > low) & (stated <= high)).any():
            print(
                f"| {low} to {high} | {inside.sum()} | {stated[inside].mean():.2f} |"
                f" {right[inside].mean():.2f} |"
            )

    print("\n| Not a number | Clips | Taken for six digits | For four | For any number |")
    for name, code, audios in not_numbers(root):
        every = [Utterance.of(audio, language(code), recogniser) for audio in audios]
        taken = [sum(bool(each.number(n)[1].readings) for each in every) for n in (6, 4, None)]
        print(f"| {name} | {len(audios)} | {taken[0]} | {taken[1]} | {taken[2]} |", flush=True)

    if peers:
        from benchmarks.peers import Whisper
        from benchmarks.sphinx import PocketSphinx

        print("\n| Speech | Recogniser | Clean | Noisy | CPU ms a string |")
        rivals: dict[str, Hear] = {
            "Portero": portero(recogniser),
            "PocketSphinx": PocketSphinx(),
            "Whisper base": Whisper(),
        }
        for name, spoken in sets(root).items():
            english = "digit by digit" in name
            for rival, hear in rivals.items():
                if english or (name.endswith(", spliced") and rival != "PocketSphinx"):
                    clean, noisy = (
                        run(hear, spoken if english else spoken[:10], noise) for noise in ((), talk)
                    )
                    print(
                        f"| {name} | {rival} | {clean[0]:.1%} | {noisy[0]:.1%} |"
                        f" {(clean[1] + noisy[1]) / 2:.0f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), peers="--peers" in sys.argv)
