"""A threshold from the trials of a site's accounts against each other. See docs/decision.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from portero.codecs.audio import Seconds
from portero.engines.speaker.calibration import Calibration, Seed
from portero.engines.speaker.scoring import (
    NORMAL,
    USUAL_ENROLMENT,
    SpeakerModel,
    Verifier,
    length_gain,
    score_of,
)
from portero.engines.spectra import Floats, unit

SYNTHETIC_VOICES = 30
"""The last of the shipped voices."""
_LEAST_SPEECH: Seconds = 3
_BEST = 5  # so many of an account's highest-scoring impostors show its level
_NEIGHBOURS = 40  # accounts that an owner is compared with in full

# Chosen on all the corpora of training/populations.py together. Distances are in spreads.
_HALF_TRUSTED = 4  # pairs of voices, at which the site and the prior count the same
_OWN_SHARE, _MOST_BELOW_SITE = 0.4, 0.6  # how far an account's own level moves its threshold
_ABOVE_NEAREST = 0.8  # accounts: for a group of like voices that is rare at the site
_SAME_PERSON = 3.5  # above four in five pairs of accounts
_ODD = 2  # an account that no other scores this much against is not a voice like theirs
_CAUTION = 0.8  # how far a prior is above the threshold that the site will probably measure


@dataclass(frozen=True)
class Normalisation:
    """All that one account's scores need of the site. It holds no other account's voiceprint."""

    background: Floats = field(repr=False)
    threshold: float
    expected: float
    """The threshold without the caution that a small site needs. Likelihood ratios go by this."""

    def dump(self) -> bytes:
        scores = np.array([self.threshold, self.expected])
        return safetensors.numpy.save({"background": self.background, "scores": scores})

    @classmethod
    def load(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        threshold, expected = arrays["scores"].tolist()
        return cls(arrays["background"], threshold, expected)


@dataclass(frozen=True)
class Backend:
    """A verifier, with what serves it before the site has any accounts."""

    verifier: Verifier
    calibration: Calibration
    shipped: Floats = field(repr=False)
    """The vectors of the shipped voices."""
    seed: Seed | None = None

    def prior(self, model: SpeakerModel | None) -> tuple[float, float]:
        """A threshold, and how much of it is caution. With no copies to go by, it is high."""
        own = self.calibration
        words = model.words if model else None
        threshold = float(np.interp(np.inf if words is None else words, own.words, own.prior))
        # Most sites of spoken digits turn out to need no more than others, and a few need it all.
        caution = _CAUTION * own.spread + (threshold - own.prior[0]) / 2
        if self.seed is None:
            return threshold, caution
        share = trust_in(self.seed.voices)
        threshold += share * (self.bounded(self.seed.level + own.margin) - threshold)
        return threshold, caution * (1 - share)

    def least_threshold(self, model: SpeakerModel) -> float:
        """Synthetic voices, such as those of the scripts, are more alike than any real ones."""
        own = self.calibration
        likeness = _top(score_of(self.shipped[-SYNTHETIC_VOICES:] @ model.vector), 3)
        return float(np.interp(likeness, own.synthetic, (own.floor, own.ceiling)))

    def bounded(self, threshold: float) -> float:
        return min(max(threshold, self.calibration.floor), self.calibration.ceiling)


def trust_in(voices: int) -> float:
    pairs = voices * (voices - 1) / 2
    return pairs / (pairs + _HALF_TRUSTED)


class SiteTrials:
    """The accounts of one language, each an impostor for the others. A person counts once."""

    def __init__(self, backend: Backend, members: Mapping[str, SpeakerModel]) -> None:
        self.backend, self._own = backend, backend.calibration
        usable = {
            account: model
            for account, model in members.items()
            if model.seconds >= _LEAST_SPEECH and np.isfinite(model.vector).all()
        }
        vectors = np.array([model.vector for model in usable.values()], np.float32)
        vectors = vectors.reshape(len(usable), backend.shipped.shape[1])
        gains = self._gain([model.seconds for model in usable.values()])
        kept, self._same_person = self._voices(
            score_of(vectors @ vectors.T * np.outer(gains, gains))
        )
        self.accounts = np.array(list(usable), str)[kept]
        self.models = [usable[account] for account in self.accounts]
        self.vectors, self.gains = vectors[kept], gains[kept]
        self.scores = self._trials(self.vectors, self.gains)
        """A row for each voice, of the others' scores against it."""
        self.level = self._median_level(self.scores)

    def level_for_first_account(self) -> float:
        """Such an account has no neighbours to take a background from."""
        verifier, shipped = self.backend.verifier, self.backend.shipped
        own = [unit(each - verifier.background(each, shipped)) for each in self.vectors]
        cosines = np.reshape(own, self.vectors.shape) @ self.vectors.T
        return self._median_level(_of_others(score_of(cosines * np.outer(self.gains, self.gains))))

    def _median_level(self, scores: Floats) -> float:
        """No few accounts can move it far."""
        return float(np.median(self._level(scores, scores.shape[1]))) if scores.size else 0

    def normalisation(self, model: SpeakerModel, account: str) -> Normalisation:
        gain = self._gain([model.seconds])
        likeness = score_of(self.vectors @ model.vector * self.gains * gain)
        others = np.flatnonzero((self.accounts != account) & (likeness < self._same_person))
        nearest = others[np.argsort(-likeness[others], kind="stable")[:_NEIGHBOURS]]
        vectors = np.vstack([model.vector, self.vectors[nearest]])
        scores = self._trials(vectors, np.append(gain, self.gains[nearest]))[0]
        strangers = np.vstack([vectors[1:], self.backend.shipped])
        background = self.backend.verifier.background(model.vector, strangers)
        return Normalisation(background, *self.threshold(model, scores, len(others)))

    def threshold(self, model: SpeakerModel, scores: Floats, others: int) -> tuple[float, float]:
        """With caution and without. `scores` are the highest, at least, of so many `others`."""
        spread, trust = self._own.spread, trust_in(len(self.accounts))
        measured = self.level + self._own.margin
        if others:
            own = float(self._level(scores, others)) - self.level
            measured += _OWN_SHARE * max(own, -_MOST_BELOW_SITE * spread)
            measured = max(measured, _top(scores, 3) + _ABOVE_NEAREST * spread)
        prior, caution = self.backend.prior(model)
        threshold = prior + trust * (self.backend.bounded(measured) - prior)
        threshold = max(threshold, self.backend.least_threshold(model))
        return threshold, threshold - (1 - trust) * caution

    def _level(self, scores: Floats, others: int) -> Floats:
        """Where an impostor of the same sex typically scores, judged from the highest scores.

        Those are of the same sex, as half of the others are taken to be. Blom's formula says how
        many spreads above the middle each of them should lie.
        """
        count = min(max(round(others / 3), 1), _BEST)
        shares = (np.arange(1, count + 1) - 0.375) / (max(others / 2, count) + 0.25)
        above = -np.mean([NORMAL.inv_cdf(share) for share in shares])
        level: Floats = np.sort(scores)[..., -count:].mean(axis=-1) - above * self._own.spread
        return level

    def _trials(self, vectors: Floats, gains: Floats) -> Floats:
        cosines = self.backend.verifier.trials(vectors, self.backend.shipped)
        return _of_others(score_of(cosines * np.outer(gains, gains)))

    def _voices(self, likeness: Floats) -> tuple[NDArray[np.intp], float]:
        """One account of each person, less the odd ones; and the score that shows one person."""
        least, most = self._own.same_person
        kept, same = _distinct(likeness, np.arange(len(likeness)), most), most
        for _ in range(2):  # a person's accounts from other days raise the first estimate
            if (pairs := likeness[np.ix_(kept, kept)][np.triu_indices(len(kept), 1)]).size:
                above = float(np.quantile(pairs, 0.8)) + _SAME_PERSON * self._own.spread
                same = min(max(above, least), most)
                kept = _distinct(likeness, kept, same)
        alike = (likeness[np.ix_(kept, kept)] > _ODD * self._own.spread).sum(axis=1)
        return kept[alike > 1], same  # each is like itself

    def _gain(self, seconds: list[Seconds]) -> Floats:
        return length_gain(seconds, USUAL_ENROLMENT, self._own.half_length)


def _distinct(likeness: Floats, among: NDArray[np.intp], same: float) -> NDArray[np.intp]:
    kept: list[int] = []
    for index in among:
        if (likeness[index, kept] < same).all():
            kept.append(index)
    return np.array(kept, np.intp)


def _of_others(square: Floats) -> Floats:
    count = len(square)
    return square[~np.eye(count, dtype=bool)].reshape(count, max(count - 1, 0))


def _top(scores: Floats, count: int) -> float:
    return float(np.sort(scores)[-count:].mean())
