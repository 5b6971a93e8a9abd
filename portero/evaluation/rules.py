"""The fusion rules of Rodríguez-Liñares, García-Mateo and Alba-Castro, kept to compare against.

Each takes a row for every trial and two columns: the speaker score and the utterance score.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from portero.evaluation.rates import Numbers

Decisions = NDArray[np.bool_]

# The paper's own constants.
_A, _B = 5, 2
_P_CUSTOMER, _P_IMPOSTOR = 10, 0.1
_STEP, _SETTLED = 0.25, 1e-7


def speaker_threshold(genuine: Numbers, impostors: Numbers) -> float:
    """Where false rejects reach zero; or, if there is a gap, the middle of it."""
    lowest, highest = float(genuine.min()), float(impostors.max())
    return lowest if highest >= lowest else (lowest + highest) / 2


def smoothed(scores: Numbers, thresholds: Numbers) -> Numbers:
    """From 0 to 1, and a half at the threshold."""
    return np.asarray(expit(_A * (scores - thresholds) / np.maximum(np.abs(thresholds), 1e-9)))


def permissive(smooth: Numbers) -> Decisions:
    return np.asarray((smooth >= 0.5).any(axis=1))


def restrictive(smooth: Numbers) -> Decisions:
    return np.asarray((smooth >= 0.5).all(axis=1))


def algebraic(smooth: Numbers, alpha: float) -> Numbers:
    """Accept above zero. Permissive at alpha = 0, and restrictive at 1."""
    either = expit(_B * (smooth.sum(axis=1) - 0.1)) - 0.5
    both = expit(_B * (2 * smooth.prod(axis=1) - 0.5)) - 0.5
    return np.asarray(alpha * both + (1 - alpha) * either)


def perceptron(smooth: Numbers, weights: Numbers) -> Numbers:
    """Accept above a half. The weights are the speaker's, the utterance's and the bias."""
    return np.asarray(expit(smooth @ weights[:2] + weights[2]))


def train_perceptron(
    smooth: Numbers, genuine: Decisions, alpha: float, steps: int = 20_000
) -> Numbers:
    """By descent on weighted cross-entropy. Restrictive at alpha = 0, and permissive at 1."""
    customers = genuine.mean()
    costs = np.where(
        genuine, alpha * _P_CUSTOMER * (1 - customers), (1 - alpha) * _P_IMPOSTOR * customers
    )
    inputs, signs = np.column_stack([smooth, np.ones(len(smooth))]), np.where(genuine, 1, -1)
    weights, last = np.zeros(3), np.inf
    for _ in range(steps):
        sums = inputs @ weights
        error = np.mean(costs * np.logaddexp(0, -signs * sums))
        if last - error < _SETTLED:
            break
        weights, last = (
            weights - _STEP * (costs * (expit(sums) - genuine)) @ inputs / len(inputs),
            error,
        )
    return weights
