"""The built-in speaker verifier: a background GMM, and its means adapted to each voice."""

import numpy as np

from portero.engines.activity import Speech
from portero.engines.speaker.cepstra import voice_cepstra
from portero.engines.speaker.gmm import Gmm
from portero.engines.spectra import Floats

# Tuned on the tuning speakers.
_RELEVANCE = 8  # frames
_AS_NEIGHBOURS = 0.8  # of what the speech scores against the neighbours' model
_NEIGHBOURS_AS_OWNER = 0.6  # of what the neighbours would score against the owner's


class GmmVerifier:
    """A model is how far each mean has moved from the background's."""

    def __init__(self, background: Gmm) -> None:
        self._background = background
        # With this scale, the dot product of two models is close to a log-likelihood ratio.
        self._scale = np.sqrt(background.weights[:, None] / background.variances)

    def measure(self, speech: Speech) -> Floats:
        return self._background.statistics(voice_cepstra(speech.alone))

    def model(self, summary: Floats) -> Floats:
        model: Floats = (summary[:, 1:] / (summary[:, :1] + _RELEVANCE) * self._scale).ravel()
        return model

    def score(self, owner: Floats, neighbours: Floats, summary: Floats) -> float:
        usual = float(owner @ (neighbours - owner / 2))
        others = _AS_NEIGHBOURS * self._gain(neighbours, summary) + _NEIGHBOURS_AS_OWNER * usual
        return self._gain(owner, summary) - others

    def _gain(self, model: Floats, summary: Floats) -> float:
        """The log-likelihood ratio of a frame, if it stays with the mixtures that it fell in."""
        counts, distances = summary[:, :1], summary[:, 1:]
        shift = model.reshape(distances.shape) / self._scale
        gain = np.vdot(distances - counts / 2 * shift, shift / self._background.variances)
        return float(gain / counts.sum())
