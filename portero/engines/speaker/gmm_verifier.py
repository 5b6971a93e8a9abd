"""The built-in speaker verifier: how far a voice lies from each mean of a background GMM."""

from collections.abc import Mapping

import numpy as np

from portero.engines.activity import Speech
from portero.engines.speaker.cepstra import voice_cepstra
from portero.engines.speaker.gmm import Gmm
from portero.engines.speaker.scoring import Line
from portero.engines.spectra import Floats, unit

# Chosen across codecs, on all the corpora of training/populations.py together.
_RELEVANCE = 2  # frames
_POWER = 0.6  # so that no few mixtures decide a cosine
_RIDGE = 0.2


class GmmVerifier:
    """Much of a vector is the words and the line. Only what no other voice explains is scored."""

    model = "gmm-1"
    keeps_takes = False
    lines: Mapping[Line, float] = {"babble": 0.2, "gsm": 0.3, "amr-7.4": 0.3}

    def __init__(self, background: Gmm) -> None:
        self._gmm = background

    def measure(self, speech: Speech) -> Floats:
        return self._gmm.statistics(voice_cepstra(speech.alone))

    def vector(self, summary: Floats) -> Floats:
        counts, distances, variances = summary[:, :1], summary[:, 1:], self._gmm.variances
        # A handset or a codec moves every mixture the same way.
        line = (distances / variances).sum(axis=0) / (counts / variances).sum(axis=0)
        moved = (distances - counts * line) / np.sqrt((counts + _RELEVANCE) * variances)
        return unit((np.sign(moved) * np.abs(moved) ** _POWER).ravel())

    def background(self, vector: Floats, others: Floats) -> Floats:
        """A ridge regression of the owner on the others."""
        background: Floats = np.linalg.solve(_gram(others), others @ vector) @ others
        return background

    def trials(self, vectors: Floats, others: Floats) -> Floats:
        """The inverse of the Gram matrix holds every such regression that leaves one voice out."""
        count = len(vectors)
        inverse = np.linalg.inv(_gram(np.vstack([vectors, others])))[:count]
        diagonal = inverse.diagonal()
        lengths = np.sqrt(np.maximum(diagonal - _RIDGE * (inverse**2).sum(axis=1), 1e-3))
        cosines: Floats = -inverse[:, :count] / diagonal / lengths[:, None]
        return cosines


def _gram(vectors: Floats) -> Floats:
    gram: Floats = vectors @ vectors.T + _RIDGE * np.eye(len(vectors), dtype=np.float32)
    return gram
