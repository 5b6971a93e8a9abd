"""Telling callers apart by name, as a site grows. The speech is synthetic: the corpus has no names.

python -m benchmarks.names CORPUS
"""

import itertools
import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.recognition import held_out_talk
from portero.codecs.audio import Audio
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.engines.recognition import names
from portero.engines.recognition.recogniser import Recogniser
from portero.evaluation.conditions import in_babble
from training import kept
from training.augment import other_voice
from training.kokoro import Kokoro
from training.prompts import pronounced

# Common Spanish names, in every combination, so that each has many near neighbours.
_FIRST = (
    "Ana Antonio Carmen David Elena Isabel Javier José Juan Laura Manuel María Marta Pablo Pedro"
)
_FAMILY = (
    "Álvarez Díaz Fernández García Gómez González Jiménez López Martín Martínez Moreno Muñoz"
    " Pérez Romero Ruiz Sánchez"
)
_UNKNOWN = 20


def spoken(seed: int, count: int) -> list[tuple[Audio, Audio]]:
    """Each name twice, by a voice of its own: first slowly and then in a quicker breath."""
    rng, kokoro = random.Random(seed), Kokoro()
    takes = []
    for name in rng.sample(list(itertools.product(_FIRST.split(), _FAMILY.split())), count):
        voice = {rng.choice(["ef_dora", "em_alex", "if_sara", "im_nicola"]): 0.55}
        voice[rng.choice(sorted(kokoro.voices.keys() - voice.keys()))] = 0.45
        first, second = (
            kokoro.say([pronounced(" ".join(name) + mark, "es")], voice, speed)[0]
            for mark, speed in ((".", 1), (",", 1.15))
        )
        takes.append((first, other_voice(second, rng.uniform(0.95, 1.05), rng.uniform(0.8, 1))))
    return takes


def main(root: Path) -> None:
    most = names.MOST
    takes = kept(f"names-{most}", lambda: spoken(most, most + _UNKNOWN))
    recogniser, talk, rng, gsm = (
        Recogniser(),
        held_out_talk(root),
        np.random.default_rng(0),
        Channel((codec("gsm"),)),
    )
    spellings = [names.spelling(recogniser.posteriors(first, "es")) for first, _ in takes[:most]]
    print(
        "| Names | Line | Found | Asked for the number | Taken for another | Unknown names taken"
        " for one |"
    )
    for line, through in (
        ("GSM", gsm.through),
        ("noisy", lambda audio: in_babble(audio, talk, rng)),
    ):
        posteriors = [recogniser.posteriors(through(second), "es") for _, second in takes]
        for size in (10, 30, most):
            known = {str(index): spelling for index, spelling in enumerate(spellings[:size])}
            found = [names.identify(each, known) for each in posteriors]
            counts = Counter(
                None if key is None else key == str(n) for n, key in enumerate(found[:size])
            )
            strays = sum(key is not None for key in found[most:])
            print(
                f"| {size} | {line} | {counts[True]} | {counts[None]} | {counts[False]} |"
                f" {strays} of {_UNKNOWN} |"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
