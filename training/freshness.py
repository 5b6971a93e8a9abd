"""The weights and the threshold with which the freshness check knows an old syllable.

python -m training.freshness CORPUS

It prints them, for `portero/engines/freshness/syllables.py`.
"""

import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from portero.codecs.audio import Audio
from portero.engines.freshness.fingerprint import History, pack
from portero.engines.freshness.harmonics import Harmonics
from portero.engines.freshness.syllables import Matches, Numbers, Syllables
from portero.evaluation.conditions import in_babble
from training import reuse

_LINES = ("ulaw", "amr", "g729", "noisy")
_THIEVES_LINES = ("gsm", "g729", "amr-4.75", "amr")
_HONEST_REFUSED = 0.0005  # of utterances, of which an attempt has two or three
_PRIOR = -1  # log odds: most syllables are new, though the fit weighs both kinds alike


def trials(root: Path, rng: Generator) -> Iterator[tuple[bool, Matches]]:
    """Whether the audio is reused, and what the search finds of it."""
    talk, lines = reuse.talk(root, tuning=True), itertools.cycle(_LINES)
    for corpus in reuse.CORPORA:
        for recordings in reuse.speakers(root, corpus, tuning=True):
            for line in itertools.islice(lines, len(_LINES) if corpus == "fsdd" else 1):
                said = reuse.utterances(recordings, rng)
                heard = [
                    in_babble(each.audio, talk, rng, rng.uniform(8, 25), "ulaw")
                    if line == "noisy"
                    else reuse.through(line, each.audio)
                    for each in said
                ]
                stored = [pack(Harmonics.of(audio)) for audio in heard]
                yield from ((False, each) for each in _honest(said, heard, stored, rng))
                if line != "noisy":
                    yield from ((True, each) for each in _reused(said, stored, rng))


def _honest(
    said: Sequence[reuse.Said], heard: Sequence[Audio], stored: list[bytes], rng: Generator
) -> Iterator[Matches]:
    for index, audio in enumerate(heard):
        others = stored[:index] + stored[index + 1 :]
        yield _search(audio, others)
        # A new account has few takes of each word, so a syllable has few rivals there.
        alike = [
            n for n, each in enumerate(said) if each.is_pin == said[index].is_pin and n != index
        ]
        yield _search(audio, [stored[n] for n in rng.permutation(alike)[: rng.integers(1, 6)]])


def _reused(said: Sequence[reuse.Said], stored: list[bytes], rng: Generator) -> Iterator[Matches]:
    ways = itertools.product(_THIEVES_LINES, (reuse.resampled, reuse.at_tempo))
    for line, change in list(ways) * max(len(said) // 15, 1):
        known = rng.permutation(len(said))[: rng.choice([5, len(said), len(said)])]
        words = reuse.reordered([said[index] for index in known], reuse.STRING, rng)
        if len(words) == reuse.STRING:
            audio = change(reuse.spliced(words, rng), reuse.speed(rng))
            yield _search(reuse.through(line, audio), [stored[index] for index in known])


def _search(audio: Audio, stored: Sequence[bytes]) -> Matches:
    return Syllables(Harmonics.of(audio)).search(History.of(stored))[0]


def fit(found: Sequence[tuple[bool, Matches]]) -> tuple[Numbers, float, float]:
    """Each round learns from the candidates that the round before liked best."""
    # One or two syllables are no answer to any question.
    found = [(reused, matches) for reused, matches in found if len(matches.cues) >= 3]
    syllables = [(reused, cues) for reused, matches in found for cues in matches.cues]
    weights = np.eye(syllables[0][1].shape[1])[0]
    model = LogisticRegression(C=100, max_iter=2000, class_weight="balanced")
    for _ in range(4):
        best = [cues[(cues @ weights).argmax()] for _, cues in syllables]
        weights = model.fit(best, [reused for reused, _ in syllables]).coef_[0]
    bias = float(model.intercept_[0]) + _PRIOR
    honest = [matches.evidence(weights, bias) for reused, matches in found if not reused]
    return weights, bias, float(np.quantile(honest, 1 - _HONEST_REFUSED))


if __name__ == "__main__":
    weights, bias, threshold = fit(list(trials(Path(sys.argv[1]), np.random.default_rng(0))))
    print(f"weights {weights.round(2).tolist()}, bias {bias:.2f}, threshold {threshold:.2f}")
