"""The recogniser's two judgements: was that a number of that length, and is it right?

python -m training.confidence CORPUS
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from portero.codecs.audio import RATE, Audio, trimmed
from portero.codecs.files import read
from portero.engines import hub
from portero.engines.recognition.recogniser import Recogniser, candidates
from portero.evaluation.strings import strings
from portero.languages.language import language
from training import clips, splits, synthetic
from training.augment import Degrader, other_voice
from training.strings import TUNING_BREATHS, faded, spliced

LANGUAGES = sorted(set(synthetic.LANGUAGES))
_NUMBERS_WEIGHT = 3  # real accents are harder than any tuning speech, so lean towards "a number"


def numbers(root: Path, rng: Generator) -> Iterator[tuple[str, str, Audio]]:
    """The language, digits and audio of each tuning utterance."""
    for corpus in ("an4", "speechocean762", "speechcommands"):
        recordings = splits.recordings(root, corpus, "tune")
        for spoken in [*strings(recordings)][:40]:
            yield "en", spoken.digits, spoken.audio()
        for each in [each for each in recordings if len(each.digits) == 1][:30]:
            yield "en", each.digits, read(each.path)
    for index in TUNING_BREATHS:
        code, phrases, audios = synthetic.breath(index)
        grammar = language(code).grammar
        words = {ipa: word for word, ways in grammar.words.items() for ipa in ways}
        for count in (2, 5):
            chosen = rng.permutation(len(phrases))[:count]
            said = [words.get(ipa, "?") for at in chosen for ipa in phrases[at].split()]
            if readings := grammar.readings(said):
                audio = spliced([faded(trimmed(audios[at])) for at in chosen], rng)
                changed = other_voice(audio, rng.uniform(0.82, 1.35), rng.uniform(0.55, 1))
                yield code, min(readings, key=readings.__getitem__), changed


def other_sounds(root: Path, rng: Generator) -> Iterator[Audio]:
    number_words = language("en").grammar.words.keys()
    for corpus in ("an4", "librispeech", "speechcommands"):
        recordings = splits.recordings(root, corpus, "tune")
        wordy = [each for each in recordings if not number_words & set(each.text.split())]
        for index in rng.permutation(len(wordy))[:60]:
            yield read(wordy[index].path)[: round(rng.uniform(1.5, 6) * RATE)]
    talk = clips.talk(root)
    yield from (talk[index] for index in rng.permutation(len(talk))[:60])
    yield from (noise[: 5 * RATE] for noise in splits.noises(root, test=False))


def main(root: Path) -> None:
    rng, recogniser = np.random.default_rng(0), Recogniser()
    degrade = Degrader(clips.talk(root), splits.noises(root, test=False))
    rows: list[tuple[list[float], bool, bool]] = []
    for code, digits, audio in numbers(root, rng):
        for heard in (audio, degrade(audio, rng), degrade(degrade(audio, rng), rng)):
            posteriors = recogniser.posteriors(heard, code)
            for length in (
                None,
                len(digits),
                max(len(digits) + int(rng.choice([-2, -1, 1, 2])), 1),
            ):
                if found := candidates(posteriors, language(code).grammar, length):
                    best = next(iter(found.costs))
                    possible = language(code).grammar.readings(found.words)
                    if length in (None, len(digits)) or digits not in possible:
                        rows.append((found.cues, length in (None, len(digits)), best == digits))
    for audio in other_sounds(root, rng):
        for code in ("en", rng.choice(LANGUAGES)):
            posteriors = recogniser.posteriors(degrade(audio, rng, 0.5), code)
            tries = (
                candidates(posteriors, language(code).grammar, length) for length in (None, 4, 6)
            )
            rows += [(found.cues, False, False) for found in tries if found]

    cues, is_number, is_right = map(np.array, zip(*rows, strict=True))
    number = LogisticRegression(C=10, max_iter=2000, class_weight={1: _NUMBERS_WEIGHT, 0: 1}).fit(
        cues, is_number
    )
    passed = number.predict(cues)
    right = LogisticRegression(C=10, max_iter=2000).fit(cues[passed], is_right[passed])
    print(
        f"kept {passed[is_number].mean():.1%} of numbers and {passed[~is_number].mean():.1%} of"
        " the rest"
    )
    weights = {
        name: np.append(model.coef_[0], model.intercept_).round(4).tolist()
        for name, model in (("number", number), ("right", right))
    }
    (hub.WEIGHTS / "confidence.json").write_text(json.dumps(weights) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
