"""The speaker models: the background GMM, the babble for enrolments, and the shipped cohort.

python -m training.verifiers CORPUS
"""

import sys
from pathlib import Path

import numpy as np

from portero.codecs.audio import RATE, Audio
from portero.engines import hub
from portero.engines.activity import condensed, speech_in
from portero.engines.speaker import campp
from portero.engines.speaker.cepstra import voice_cepstra
from portero.engines.speaker.gmm import Gmm
from portero.engines.speaker.threshold import SYNTHETIC_VOICES
from portero.engines.spectra import Floats, unit
from portero.evaluation.conditions import babble, in_babble
from training import clips, splits, synthetic
from training.augment import Degrader

_MIXTURES = 128
_COHORT = {"speechcommands": 70, "debian": 10, "kokoro": SYNTHETIC_VOICES}
_SYNTHETIC = range(200)


def main(root: Path) -> None:
    rng = np.random.default_rng(0)
    network, talk = campp.Network(campp.MODEL.fetch()), clips.talk(root)
    degrade = Degrader(talk, splits.noises(root, test=False))
    frames: list[Floats] = []
    cohort: list[tuple[Floats, Floats]] = []
    for source, voices in clips.voices(root, _SYNTHETIC).items():
        for rank, own in enumerate(voices):
            in_cohort = rank < _COHORT[source]
            count = {"speechcommands": 6, "debian": 42, "kokoro": 2 + in_cohort}[source]
            takes = [_take(own, rng) for _ in range(count)]
            for index in range(2, count, 2):
                takes[index] = degrade(takes[index], rng, 0.7)
            for index in range(3, count, 6):
                takes[index] = in_babble(takes[index], talk, rng)
            speech = [speech_in(take) for take in takes]
            features = [voice_cepstra(each.alone) for each in speech]
            frames += features
            if in_cohort:
                embedded = np.sum([network(each.whole) for each in speech[:3]], axis=0)
                cohort.append((np.concatenate(features[:3]), embedded))

    background = Gmm.fit(np.concatenate(frames)[::3], _MIXTURES, rounds=20)
    np.savez_compressed(
        hub.WEIGHTS / "voices.npz",
        weights=background.weights,
        means=background.means,
        variances=background.variances,
        babble=_babble(np.random.default_rng(0)),
        cohort_gmm=np.array([background.statistics(rows) for rows, _ in cohort], np.float16),
        cohort_campp=np.array([unit(summary) for _, summary in cohort], np.float16),
    )


def _babble(rng: np.random.Generator) -> np.typing.NDArray[np.float16]:
    """Of synthetic voices, so that it can be shipped."""
    talk = [condensed(np.concatenate(synthetic.breath(index)[2]), 2) for index in _SYNTHETIC]
    return np.concatenate([babble(talk, 2 * RATE, rng) for _ in range(6)]).astype(np.float16)


def _take(own: list[Audio], rng: np.random.Generator) -> Audio:
    chosen = rng.permutation(len(own))[: min(len(own) * 2 // 3, 6)]
    return np.concatenate([own[index] for index in chosen])[: 3 * RATE]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
