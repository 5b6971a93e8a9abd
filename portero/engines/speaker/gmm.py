"""Gaussian mixtures: the built-in verifier's model, and the papers' too."""

import warnings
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
        """By maximum likelihood. If `tied`, the mixtures then share their mean variance."""
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and calls never fit
        from sklearn.mixture import GaussianMixture

        spread = features.std(axis=0)  # so that one floor suits every feature's variance
        fitted = GaussianMixture(
            mixtures,
            covariance_type="diag",
            reg_covar=0.01,
            max_iter=rounds,
            init_params="k-means++",
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted.fit(features / spread)
        variances = fitted.covariances_ * spread**2
        if tied:
            variances[:] = fitted.weights_ @ variances
        return cls(fitted.weights_, fitted.means_ * spread, variances)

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
