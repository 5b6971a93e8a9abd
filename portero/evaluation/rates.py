"""Error rates of scored trials, with intervals over speakers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

Numbers: TypeAlias = NDArray[np.float64]

TARGET_PRIOR = 0.01
_RESAMPLES = 200


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    """The 95% interval."""


@dataclass(frozen=True)
class Scores:
    """In rising order. Speakers are numbers, and each trial has a weight, for resampling."""

    values: Numbers
    owners: NDArray[np.int_]
    callers: NDArray[np.int_]
    weights: Numbers

    @classmethod
    def of(cls, trials: Iterable[tuple[float, str, str]]) -> Self:
        """From each trial's score, owner and caller."""
        ordered = sorted(trials)
        _, speakers = np.unique([trial[1:] for trial in ordered], return_inverse=True)
        owners, callers = speakers.reshape(-1, 2).T
        return cls(
            np.clip([trial[0] for trial in ordered], -99, 99),
            owners,
            callers,
            np.ones(len(ordered)),
        )

    @property
    def genuine(self) -> NDArray[np.bool_]:
        genuine: NDArray[np.bool_] = self.owners == self.callers
        return genuine

    @property
    def has_both(self) -> bool:
        return bool(self.weights[self.genuine].any() and self.weights[~self.genuine].any())

    def det(self) -> tuple[Numbers, Numbers]:
        """False accepts and false rejects, at a threshold below all scores and above each."""
        distinct = np.append(np.diff(self.values) > 0, True)
        rejected, passed = (
            np.cumsum(self.weights * side)[distinct] for side in (self.genuine, ~self.genuine)
        )
        return np.append(1, 1 - passed / passed[-1]), np.append(0, rejected / rejected[-1])

    def eer(self) -> float:
        accepts, rejects = self.det()
        return float(np.interp(0, rejects - accepts, rejects))

    def min_dcf(self) -> float:
        accepts, rejects = self.det()
        return float(np.min(rejects + accepts * (1 - TARGET_PRIOR) / TARGET_PRIOR))

    def cllr(self) -> float:
        bits = np.logaddexp(0, np.where(self.genuine, -self.values, self.values)) / np.log(2)
        return (self._mean(bits, self.genuine) + self._mean(bits, ~self.genuine)) / 2

    def false_accepts(self, threshold: float) -> float:
        return self._mean(self.values >= threshold, ~self.genuine)

    def false_rejects(self, threshold: float) -> float:
        return self._mean(self.values < threshold, self.genuine)

    def admitted(self) -> Estimate:
        """Of decisions that are scored 1 for a grant and 0 for a denial: the false accepts."""
        pairs = np.sort([self.owners, self.callers], axis=0)[:, ~self.genuine]
        return self._rate(lambda s: s.false_accepts(0.5), np.unique(pairs, axis=1).shape[1])

    def refused(self) -> Estimate:
        """The false rejects of such decisions."""
        return self.estimate(lambda s: s.false_rejects(0.5))

    def estimate(self, rate: Callable[["Scores"], float]) -> Estimate:
        """A rate that depends on the owners' trials, with its interval."""
        return self._rate(rate, len(np.unique(self.owners[self.genuine])))

    def _rate(self, rate: Callable[["Scores"], float], independent: int) -> Estimate:
        """Resampling cannot draw an error that was never seen; the binomial limit can."""
        value, low, high = self.resampled(rate)
        unseen = 1 - 0.025 ** (1 / independent)
        return Estimate(value, min(low, value, 1 - unseen), max(high, value, unseen))

    def resampled(self, figure: Callable[["Scores"], float]) -> Estimate:
        """A bootstrap over speakers, since one speaker's trials rise and fall together."""
        rng, count = np.random.default_rng(0), int(max(self.owners.max(), self.callers.max())) + 1
        figures = []
        for drawn in rng.multinomial(count, np.ones(count) / count, _RESAMPLES):
            weights = drawn[self.owners] * np.where(self.genuine, 1.0, drawn[self.callers])
            if (resampled := Scores(self.values, self.owners, self.callers, weights)).has_both:
                figures.append(figure(resampled))
        return Estimate(figure(self), *np.percentile(figures, [2.5, 97.5]).tolist())

    def _mean(self, of: NDArray[np.generic], among: NDArray[np.bool_]) -> float:
        return float(np.average(of[among].astype(float), weights=self.weights[among]))


def percent(share: float) -> str:
    """To two figures, so that a small share is never shown as 0."""
    return np.format_float_positional(100 * share, 2, fractional=False, trim="-")


def digit_errors(said: str, heard: str | None) -> int:
    """The edit distance. No number at all gets every digit wrong."""
    return Levenshtein.distance(said, heard or "")
