"""The synthetic voices of the demo and of scripts. No model has trained on these blends.

python -m training.callers [LANGUAGE...]
"""

import random
import sys
from collections import defaultdict

import numpy as np

from portero.codecs.audio import RATE, Audio, at_level, levels, trimmed
from portero.engines.recognition.recogniser import Recogniser
from portero.languages.language import SHIPPED, Language, language
from portero.simulation.voices import SLOT, TAKES
from training.kokoro import Blend, Kokoro
from training.prompts import VOICES, misfit, pronounced, write_opus
from training.strings import faded

BLENDS: dict[str, Blend] = {
    "alto": {"af_nova": 0.5, "if_sara": 0.3, "af_kore": 0.2},
    "soprano": {"af_river": 0.6, "bf_lily": 0.4},
    "tenor": {"em_alex": 0.5, "am_eric": 0.3, "hm_psi": 0.2},
    "bass": {"im_nicola": 0.4, "am_onyx": 0.4, "bm_lewis": 0.2},
}
_NAMES = {
    "alto": "contralto profundo",
    "soprano": "soprano lirica",
    "tenor": "tenor dramatico",
    "bass": "basso cantante",
}
_GOOD = 1.0  # nats of misfit
_BREATHS = 6
_ABRUPT = 6  # dB


def ended(clip: Audio) -> Audio:
    """A take that stops at full strength has run into the next word, so its end is faded out."""
    each = levels(clip)
    if each[-2] < each.max() - _ABRUPT:
        return clip
    decibels = np.interp(np.arange(len(clip), 0, -1) / RATE, [0.1, 0.2], [-32, 0])
    return clip * (10 ** (decibels / 20)).astype(np.float32)


def render(kokoro: Kokoro, recogniser: Recogniser, own: Language, voice: str) -> Audio:
    """Digits are cut out of lists, and said again until there are clear takes of each."""
    rng = random.Random(voice)
    takes: dict[str, list[tuple[float, Audio]]] = defaultdict(list)
    for _ in range(_BREATHS):
        wanted = [d for d in "0123456789" if sum(cost < _GOOD for cost, _ in takes[d]) < TAKES]
        if not wanted:
            break
        digits = (
            rng.sample(wanted, len(wanted))
            if len(wanted) > 3
            else rng.sample(wanted * 3, len(wanted) * 3)
        )
        words = [own.grammar.words[word][0] + "," for word in own.grammar.spell("".join(digits))]
        for digit, audio in zip(digits, kokoro.say(words, BLENDS[voice], 0.85), strict=True):
            clip = at_level(ended(faded(trimmed(audio)[: SLOT - 800])), -22)
            takes[digit].append((misfit(recogniser, clip, own, digit), clip))
    best = {digit: sorted(each, key=lambda take: take[0]) for digit, each in takes.items()}
    clips = [best[digit][take][1] for take in range(TAKES) for digit in "0123456789"]
    [name] = kokoro.say([pronounced(_NAMES[voice], "es") + "."], BLENDS[voice])
    slots = [np.pad(clip, (400, SLOT - 400 - len(clip))) for clip in clips]
    return np.concatenate([*slots, at_level(name, -22)])


if __name__ == "__main__":
    engines = Kokoro(), Recogniser()
    for code in sys.argv[1:] or VOICES:
        for each in BLENDS:
            write_opus(
                SHIPPED / code / "voices" / f"{each}.opus", render(*engines, language(code), each)
            )
