"""Gaussian mixtures: the built-in verifier's model, and the papers' too."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from portero.engines.spectra import Floats


@dataclass(frozen=True)
class Gmm:
    weights: Floats
    means: Floats
    variances: Floats
    """Diagonal, with a row for each mixture."""

    @classmethod
    def fit(cls, features: Floats, mixtures: int, *, tied: bool = False, rounds: int = 12) -> Self:
        """By maximum likelihood. If `tied`, the mixtures share one variance."""
        chosen = np.random.default_rng(0).choice(len(features), mixtures, replace=False)
        spread = features.var(axis=0)
        gmm = cls(np.ones(mixtures, np.float32), features[chosen], np.tile(spread, (mixtures, 1)))
        for _ in range(rounds):
            shares = gmm._shares(features)
            counts = shares.sum(axis=0)[:, None] + 1e-3
            means = shares.T @ features / counts
            variances = np.maximum(shares.T @ features**2 / counts - means**2, spread / 100)
            if tied:
                variances[:] = np.average(variances, 0, counts[:, 0])
            gmm = cls(counts[:, 0] / counts.sum(), means, variances)
        return gmm

    def likelihood(self, features: Floats) -> float:
        """The mean log-likelihood of a frame."""
        best, relative = self._relative(features)
        return float(np.mean(best + np.log(relative.sum(axis=1, keepdims=True))))

    def statistics(self, features: Floats) -> Floats:
        """For each mixture, its count of frames and then their summed distance from its mean."""
        shares = self._shares(features)
        counts = shares.sum(axis=0)[:, None]
        return np.hstack([counts, (shares.T @ features - counts * self.means)])

    def _relative(self, features: Floats) -> tuple[Floats, Floats]:
        """Each frame's best log-density, and every mixture's density as a share of that."""
        precisions = 1 / self.variances
        constants = np.log(2 * np.pi * self.variances) + self.means**2 * precisions
        joint = features @ (self.means * precisions).T - features**2 @ precisions.T / 2
        joint += np.log(self.weights) - constants.sum(axis=1) / 2
        best = joint.max(axis=1, keepdims=True)
        return best, np.exp(np.maximum(joint - best, -40))

    def _shares(self, features: Floats) -> Floats:
        _, relative = self._relative(features)
        return np.asarray(relative / relative.sum(axis=1, keepdims=True))
