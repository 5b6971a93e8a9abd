"""The built-in speaker verifier: a background GMM, and its means adapted to each voice."""

from dataclasses import replace

import numpy as np

from portero.engines.activity import Speech
from portero.engines.cepstra import voice_cepstra
from portero.engines.gmm import Gmm
from portero.engines.spectra import Floats

RELEVANCE = 8  # frames; tuned on the tuning speakers (docs/training.md)


class GmmVerifier:
    def __init__(self, background: Gmm) -> None:
        self._background = background
        # With this scale, the dot product of two models is close to a log-likelihood ratio.
        self._scale = np.sqrt(background.weights[:, None] / background.variances)

    def measure(self, speech: Speech) -> Floats:
        return voice_cepstra(speech.alone)

    def summarise(self, rows: Floats) -> Floats:
        return self._background.statistics(rows)

    def model(self, summary: Floats) -> Floats:
        shift = self._background.adapted(summary, RELEVANCE).means - self._background.means
        model: Floats = (shift * self._scale).ravel()
        return model

    def score(self, models: Floats, rows: Floats) -> Floats:
        background, frames = self._background, rows[::2]  # neighbours say much the same
        means = background.means + models.reshape(-1, *self._scale.shape) / self._scale
        likelihoods = [replace(background, means=each).likelihood(frames) for each in means]
        return np.array(likelihoods, np.float32) - np.float32(background.likelihood(frames))
