"""Other people's voices, by which a score is judged.

A stranger with the owner's accent on the owner's kind of line scores high against the owner,
but also against the owner's neighbours. What counts is the difference.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
import safetensors.numpy

from portero.engines.spectra import Floats

FEWEST = 3
"""With fewer accounts that resemble a voice, a site's cohort says nothing about it."""
_HALF_TRUSTED, _FULLY_TRUSTED = 6, 18  # such accounts

Models = Mapping[str, Floats]


@dataclass(frozen=True)
class Neighbours:
    """The mean model of those in a cohort who are nearest to one voice, by verifier."""

    means: dict[str, Floats] = field(default_factory=dict, repr=False)
    trust: float = 0
    """From 0 to 1, as the cohort grows."""

    def dump(self) -> bytes:
        return safetensors.numpy.save(self.means | {"trust": np.array([self.trust])})

    @classmethod
    def load(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        trust = float(arrays.pop("trust")[0])
        return cls(arrays, trust)


class Neighbourhood(Protocol):
    def near(self, models: Models, but: str = "") -> Neighbours: ...


class Cohort:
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

    def ranked(self, verifier: str, model: Floats, but: str = "") -> tuple[Floats, Floats]:
        """Each member's likeness to the model, and their own models, with the nearest first."""
        if verifier not in self._models:
            return model[:0], model[None][:0]
        likeness = self._models[verifier] @ model / self._lengths[verifier]
        order = np.argsort(-likeness)
        order = order[self._owners[verifier][order] != but]
        return likeness[order], self._models[verifier][order]


class Shipped(Cohort):
    """Strangers to every site. The nearest quarter of them are a voice's neighbours."""

    def neighbours(self, verifier: str, model: Floats) -> tuple[float, Floats]:
        """Their mean likeness, and their mean model."""
        likeness, members = self.ranked(verifier, model)
        quarter = max(len(members) // 4, 1)
        return float(likeness[:quarter].mean()), members[:quarter].mean(axis=0)


@dataclass(frozen=True)
class SiteCohort:
    """Only accounts that are nearer than the shipped neighbours count.

    A woman at a site of men is far from them all, which says nothing of how far other women are.
    """

    accounts: Cohort
    shipped: Shipped

    def near(self, models: Models, but: str = "") -> Neighbours:
        means, fewest = {}, _FULLY_TRUSTED
        for name, model in models.items():
            likeness, members = self.accounts.ranked(name, model, but)
            alike = int(np.sum(likeness > self.shipped.neighbours(name, model)[0]))
            if alike < FEWEST:
                return Neighbours()
            means[name] = members[: max(alike // 2, FEWEST)].mean(axis=0)
            fewest = min(fewest, alike)
        return Neighbours(means, fewest / (fewest + _HALF_TRUSTED))
