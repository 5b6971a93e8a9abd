"""Synthetic training speech: numbers in every language, each breath in a voice of its own."""

import functools
import random

from portero.codecs.audio import Audio
from portero.languages.grammar import Grammar
from portero.languages.language import language
from training import kept
from training.kokoro import Blend, Kokoro

BREATHS = 864
HESITANT = range(BREATHS, BREATHS + 126)
"""Further breaths, with hesitations and words of courtesy among the numbers."""
LANGUAGES = ("es", "fr", "ca", "gl", "eu", "en", "fr", "ca", "eu")
# Kokoro's voices start with a letter for their language. These come closest to each of ours.
_NATIVE = {"en": "abh", "fr": "feip", "es": "eiph", "ca": "eipf", "gl": "eip", "eu": "eipjh"}

_kokoro = functools.cache(Kokoro)


def breath(index: int) -> tuple[str, list[str], list[Audio]]:
    """The language, the phrases in IPA, and the audio of each."""
    return kept(f"synthetic/{index}", lambda: _render(index))


def _render(index: int) -> tuple[str, list[str], list[Audio]]:
    rng, code = random.Random(index), LANGUAGES[index % len(LANGUAGES)]
    digits_only = rng.random() < (0.3 if code == "en" else 0.6)
    grammar = language(code).grammar
    phrases = _phrases(rng, grammar, digits_only)
    for ways in rng.sample(list(grammar.fillers.values()), 2 * (index in HESITANT)):
        phrases.insert(rng.randint(0, len(phrases)), rng.choice(ways))
    marked = [phrase + rng.choice(",,,..;!?") for phrase in phrases[:-1]] + [phrases[-1] + "."]
    return code, phrases, _kokoro().say(marked, _blend(rng, code), rng.uniform(0.82, 1.1))


def _phrases(rng: random.Random, grammar: Grammar, digits_only: bool) -> list[str]:
    groups: list[list[str]] = []
    if digits_only:
        singles = rng.sample(list(grammar.digit_words), 10)
        longest = rng.choice([1, 1, 3])
        while singles:
            size = rng.randint(1, longest)
            groups, singles = [*groups, singles[:size]], singles[size:]
    while sum(map(len, groups)) < 8:
        groups.append(grammar.sample(rng, rng.choice(["<two>", "<two>", "<three>", "<group>"]))[0])
    phrases = [" ".join(rng.choice(grammar.words[word]) for word in group) for group in groups]
    if rng.random() < 0.2:
        phrases.insert(0, rng.choice(rng.choice(list(grammar.fillers.values()))))
    return phrases


def _blend(rng: random.Random, code: str) -> Blend:
    names = list(_kokoro().voices)
    first = rng.choice([name for name in names if name[0] in _NATIVE[code]])
    share = rng.uniform(0.35, 0.9)
    return {first: share, rng.choice([name for name in names if name != first]): 1 - share}
