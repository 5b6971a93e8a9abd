"""The papers' speaker verifiers, on the GMM code that calls use."""

from collections.abc import Mapping, Sequence

import numpy as np

from portero.codecs.audio import Audio
from portero.engines.activity import speech_in
from portero.engines.speaker.cepstra import mel_cepstra
from portero.engines.speaker.gmm import Gmm
from portero.engines.spectra import Floats

MIXTURES, BACKGROUND_MIXTURES = 16, 64
CLOSE = FAR = 3


def features(takes: Sequence[Audio]) -> Floats:
    return np.concatenate([mel_cepstra(speech_in(take).alone) for take in takes])


class CohortVerifier:
    """Rodríguez-Liñares et al.: 16 tied mixtures a speaker, against three close and three far."""

    def __init__(self, enrolments: Mapping[str, Floats]) -> None:
        self._models = {name: Gmm.fit(own, MIXTURES, tied=True) for name, own in enrolments.items()}
        fits = {
            (a, b): self._models[a].likelihood(enrolments[b][::4])
            for a in enrolments
            for b in enrolments
        }
        self._ranked = {
            a: sorted(
                enrolments.keys() - {a},
                key=lambda b: fits[a, a] - fits[b, a] + fits[b, b] - fits[a, b],
            )
            for a in enrolments
        }

    def score(self, owner: str, test: Floats, caller: str = "") -> float:
        """The caller's own model is kept out of the cohort, as a real impostor's would be."""
        ranked = [name for name in self._ranked[owner] if name != caller]
        cohort = [self._models[name].likelihood(test) for name in {*ranked[:CLOSE], *ranked[-FAR:]}]
        others = np.logaddexp.reduce(cohort) - np.log(len(cohort))
        return self._models[owner].likelihood(test) - float(others)


class BackgroundVerifier:
    """The SAFE paper: a speaker's maximum-likelihood GMM against a universal background model."""

    def __init__(self, enrolments: Mapping[str, Floats], background: Floats) -> None:
        self._background = Gmm.fit(background, BACKGROUND_MIXTURES)
        self._models = {name: Gmm.fit(own, MIXTURES) for name, own in enrolments.items()}

    def score(self, owner: str, test: Floats, caller: str = "") -> float:
        return self._models[owner].likelihood(test) - self._background.likelihood(test)
