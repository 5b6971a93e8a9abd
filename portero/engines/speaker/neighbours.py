"""Other people's voices, by which a score is judged.

A stranger with the owner's accent on the owner's kind of line scores high against the owner,
but also against the owner's neighbours. What counts is the difference.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
import safetensors.numpy

from portero.engines.spectra import Floats, unit

# Tuned on the tuning speakers.
_FEWEST = 3  # with fewer accounts that resemble a voice, a site's cohort says nothing about it
_HALF_TRUSTED, _FULLY_TRUSTED = 4, 18  # such accounts
_MOST = 8  # neighbours: among more, the few who share a rare accent would be lost
_SAME_VOICE = 0.8  # a cosine: such an account is another of the owner's, and no neighbour

Models = Mapping[str, Floats]


@dataclass(frozen=True)
class Neighbours:
    """The mean model of those who are nearest to one voice, by verifier."""

    means: dict[str, Floats] = field(repr=False)
    trust: float = 0
    """The share that the site's own accounts have in it. The rest is the shipped cohort's."""

    def dump(self) -> bytes:
        return safetensors.numpy.save(self.means | {"trust": np.array([self.trust])})

    @classmethod
    def load(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        trust = float(arrays.pop("trust")[0])
        return cls(arrays, trust)


class Neighbourhood(Protocol):
    def near(self, models: Models, but: str = "") -> Neighbours: ...


class CohortModels:
    def __init__(self, members: Mapping[str, Models]) -> None:
        verifiers = {name for models in members.values() for name in models}
        self._owners = {
            name: np.array([who for who, models in members.items() if name in models])
            for name in verifiers
        }
        self._models = {
            name: np.array([members[who][name] for who in owners])
            for name, owners in self._owners.items()
        }
        self._lengths = {name: np.linalg.norm(each, axis=1) for name, each in self._models.items()}

    def likeness(self, verifier: str, model: Floats, but: str = "") -> Floats:
        """Each member's cosine with the model, or -1 for the owner."""
        if verifier not in self._models:
            return model[:0]
        cosines = self._models[verifier] @ unit(model) / self._lengths[verifier]
        return np.where((self._owners[verifier] == but) | (cosines > _SAME_VOICE), -1, cosines)

    def nearest(self, verifier: str, likeness: Floats, count: int) -> Floats:
        """The mean model of so many."""
        mean: Floats = self._models[verifier][np.argsort(likeness)[-count:]].mean(axis=0)
        return mean


@dataclass(frozen=True)
class SiteCohort:
    """The nearest quarter of the shipped cohort, and then more and more the site's own accounts.

    Only accounts that are nearer than those count. A woman at a site of men is far from them all,
    which says nothing of how far other women are.
    """

    accounts: CohortModels
    shipped: CohortModels

    def near(self, models: Models, but: str = "") -> Neighbours:
        means, own, fewest = {}, {}, _FULLY_TRUSTED
        for name, model in models.items():
            strangers = self.shipped.likeness(name, model)
            quarter = max(len(strangers) // 4, 1)
            means[name] = self.shipped.nearest(name, strangers, quarter)
            likeness = self.accounts.likeness(name, model, but)
            alike = int(np.sum(likeness > np.sort(strangers)[-quarter:].mean()))
            if (fewest := min(fewest, alike)) >= _FEWEST:
                count = min(max(alike * 3 // 4, _FEWEST), _MOST)
                own[name] = self.accounts.nearest(name, likeness, count)
        if fewest < _FEWEST:
            return Neighbours(means)
        trust = fewest / (fewest + _HALF_TRUSTED)
        return Neighbours({n: means[n] + trust * (own[n] - means[n]) for n in means}, trust)
