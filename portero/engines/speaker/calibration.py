"""Scores and the audio's quality, fused into one calibrated log-likelihood ratio."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from portero.codecs.audio import Decibels, Seconds
from portero.engines import hub
from portero.errors import PorteroError
from portero.tables import read_text

Cues = dict[str, float]
"""Each verifier's score under its name, and the `conditions`."""
Quality = tuple[Seconds, Decibels]


def conditions(test: Quality, enrolment: Quality, trust: float) -> Cues:
    """What moves a stranger's score, apart from their voice."""
    noise, noisy_enrolment = _noise(test[1]), _noise(enrolment[1])
    return {
        "short": _shortness(test[0]),
        "short_enrolment": _shortness(enrolment[0]),
        "noise": noise,
        "noisy_enrolment": noisy_enrolment,
        "both_noisy": noise * noisy_enrolment,
        "site": trust,
        "bias": 1,
    }


def _shortness(seconds: Seconds) -> float:
    """Less speech scores lower, and a fit makes up for that: but not below what it has seen."""
    return float(min(max(seconds, 1.8), 9) ** -0.5)


def _noise(snr: Decibels) -> float:
    return min(max((30 - snr) / 14, 0), 1.4)


class Fusion(BaseModel, allow_inf_nan=False, extra="forbid"):
    weights: dict[str, float]
    margin: float
    """Added to the threshold that a perfect calibration would need."""
    no_cohort: float
    """Added too, until a site's own cohort shows how alike its callers sound."""

    def llr(self, found: Cues) -> float:
        return sum(weight * found[name] for name, weight in self.weights.items())

    def threshold(self, false_accept_rate: float, trust: float) -> float:
        """An impostor's likelihood ratio averages 1, so it tops 1/rate at most at that rate."""
        return self.margin + self.no_cohort * (1 - trust) - math.log(false_accept_rate)


class Calibration(BaseModel, extra="forbid"):
    version: int = 1
    fusions: dict[str, Fusion]
    """For each set of verifiers that an account may have."""

    @classmethod
    def load(cls, own: Path | None = None) -> Self:
        """The shipped one, with a site's own laid over it."""
        shipped = cls.model_validate_json((hub.WEIGHTS / "calibration.json").read_bytes())
        if own is None:
            return shipped
        with suppress(ValidationError):
            fusions = cls.model_validate_json(read_text(own)).fusions
            expected = {key: each.weights.keys() for key, each in shipped.fusions.items()}
            if all(each.weights.keys() == expected.get(key) for key, each in fusions.items()):
                return cls(fusions=shipped.fusions | fusions)
        raise PorteroError(f"{own}: not a calibration; make one with `portero calibrate`")

    def of(self, verifiers: Iterable[str]) -> Fusion:
        return self.fusions[key_of(verifiers)]


def key_of(verifiers: Iterable[str]) -> str:
    return "+".join(sorted(verifiers))
