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

FEWEST = 5
"""A site with fewer other accounts has no cohort of its own."""
_HALF_TRUSTED, _FULLY_TRUSTED = 6, 30  # accounts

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

    def near(self, models: Models, but: str = "") -> Neighbours:
        means, counts = {}, []
        for name in models.keys() & self._models.keys():
            others = np.flatnonzero(self._owners[name] != but)
            if len(others) >= FEWEST:
                likeness = (self._models[name] @ models[name] / self._lengths[name])[others]
                nearest = others[np.argsort(-likeness)[: round(1.4 * len(others) ** 0.5)]]
                means[name] = self._models[name][nearest].mean(axis=0)
                counts.append(len(others))
        count = min([*counts, _FULLY_TRUSTED]) if len(counts) == len(models) else 0
        return Neighbours(means, count / (count + _HALF_TRUSTED))
