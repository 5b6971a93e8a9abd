"""The shipped calibration, fitted on speakers whom the speaker models have not heard.

python -m training.calibration CORPUS
"""

import functools
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from portero.codecs.audio import RATE, Audio, at_level
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.engines import hub
from portero.engines.speaker.calibration import Calibration, key_of
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.evaluation.calibrating import Trial, fit, varied_trials
from portero.evaluation.conditions import coloured, in_babble
from portero.evaluation.manifest import Recording
from portero.evaluation.speakers import speakers
from portero.evaluation.trials import Caller, Condition, enrolled, measured
from training import clips, kept, splits
from training.augment import Degrader

CORPORA = ("an4", "librispeech", "speechcommands", "speechocean762")
# Nats. Set on the tuning speakers of each corpus in turn, left out of the fit (docs/accuracy.md).
MARGINS = {
    ("gmm",): {"margin": -2.6, "no_cohort": 0.8},
    ("campp", "gmm"): {"margin": -2.2, "no_cohort": 2.0},
}
# The conditions of the enrolment and of the test.
PAIRS = (
    ("clean", "clean"),
    ("one line", "one line"),
    ("clean", "any line"),
    ("clean", "noisy"),
    ("noisy", "noisy"),
    ("noisy", "clean"),
)


def recordings(root: Path, corpus: str, *parts: splits.Part) -> list[Recording]:
    if corpus == "speechcommands":
        return [
            each for each in splits.talkative(root) if splits.part(corpus, each.speaker) in parts
        ]
    return splits.recordings(root, corpus, *parts)


def one_line(noise: Audio, seed: int) -> Condition:
    """Every caller on the same kind of handset, in the same kind of place, through GSM."""
    channel = Channel((codec("gsm"),), noise, 28)
    return lambda audio: channel.through(
        at_level(coloured(audio, np.random.default_rng(seed)), -26)
    )


def callers(root: Path, corpus: str) -> dict[tuple[str, str], list[Caller]]:
    return kept(f"callers-{corpus}", lambda: _measured(root, corpus))


def _measured(root: Path, corpus: str) -> dict[tuple[str, str], list[Caller]]:
    rng, verifier = np.random.default_rng(0), SpeakerVerifier.load()
    talk, noises = clips.talk(root), splits.noises(root, test=False)
    conditions: dict[str, Condition] = {
        "clean": lambda audio: audio,
        "one line": one_line(noises[1], CORPORA.index(corpus)),
        "any line": functools.partial(Degrader(talk, noises), rng=rng, harshness=0.6),
        "noisy": lambda audio: in_babble(audio, talk, rng),
    }
    people = speakers(recordings(root, corpus, "train", "tune"), most_tests=6)
    enrolments = {
        name: [enrolled(verifier, each.enrolment, conditions[name]) for each in people]
        for name in dict(PAIRS)
    }
    tests = {
        name: [measured(verifier, _with_short_ones(each.tests), condition) for each in people]
        for name, condition in conditions.items()
    }
    return {(a, b): list(map(Caller, people, enrolments[a], tests[b])) for a, b in PAIRS}


def trials(root: Path, corpus: str) -> dict[tuple[str, str], list[Trial]]:
    def score() -> dict[tuple[str, str], list[Trial]]:
        people, verifier = callers(root, corpus), SpeakerVerifier.load()
        return {
            pair: list(varied_trials(verifier, people[pair], n)) for n, pair in enumerate(PAIRS)
        }

    return kept(f"trials-{corpus}", score)


def _with_short_ones(tests: list[Audio]) -> list[Audio]:
    return [
        *tests,
        tests[0][: int(1.7 * RATE)],
        tests[-1][-int(1.7 * RATE) :],
        tests[0][-int(0.8 * RATE) :],
    ]


def calibration(root: Path, corpora: Iterable[str]) -> Calibration:
    """Each corpus's impostors count the same, so that a small and hard one is not drowned."""
    every: list[Trial] = []
    for corpus in corpora:
        own = [trial for each in trials(root, corpus).values() for trial in each]
        share = 1 / sum(not trial.genuine for trial in own)
        every += [trial if trial.genuine else replace(trial, weight=share) for trial in own]
    fusions = {names: fit(every, names).model_copy(update=m) for names, m in MARGINS.items()}
    return Calibration(fusions={key_of(names): each for names, each in fusions.items()})


if __name__ == "__main__":
    fitted = calibration(Path(sys.argv[1]), CORPORA)
    (hub.WEIGHTS / "calibration.json").write_text(fitted.model_dump_json(indent=2) + "\n")
