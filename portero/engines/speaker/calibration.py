"""The constants of each verifier's threshold, and the seed that an operator may give a new site.

A score is atanh of a cosine, in which impostors' scores are close to normal. A threshold is the
score that an impostor of the same sex reaches once in `1 / REFERENCE_RATE` trials.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from portero.codecs.audio import Seconds
from portero.engines import hub
from portero.errors import PorteroError
from portero.tables import read_text

REFERENCE_RATE = 0.001
SHIPPED = hub.WEIGHTS / "calibration.json"


class Calibration(BaseModel, frozen=True, allow_inf_nan=False, extra="forbid"):
    """For one verifier. training/calibration.py says where each constant comes from."""

    spread: float
    """The standard deviation of impostors' scores. Other distances are given in spreads."""
    margin: float
    """From a site's typical impostor to its threshold."""
    floor: float
    ceiling: float
    same_person: tuple[float, float]
    """The least and the most that two accounts must score to be taken for one person's."""
    synthetic: tuple[float, float]
    """Scores with the shipped synthetic voices that only a few real voices reach, and none."""
    half_length: Seconds
    """Speech this long gives a vector that is half voice and half chance."""
    prior: tuple[float, float]
    """The threshold of a first account, if little of its vector is the words and if much is."""
    words: tuple[float, float]
    """Those two values of `SpeakerModel.words`."""
    llr_slope: float
    llr_at_threshold: float


CALIBRATIONS = TypeAdapter(dict[str, Calibration])


def shipped() -> dict[str, Calibration]:
    return CALIBRATIONS.validate_json(SHIPPED.read_bytes())


class Seed(BaseModel, frozen=True, allow_inf_nan=False, extra="forbid"):
    """What `portero calibrate` found in a site's past calls. It holds nothing of any voice."""

    model: str
    voices: int = Field(ge=0)
    level: float
    """The score of a typical impostor."""


class SeedFile(BaseModel, frozen=True, extra="forbid"):
    version: Literal[2] = 2
    seeds: dict[str, Seed]
    """By verifier."""

    @classmethod
    def load(cls, path: Path) -> Self:
        text = read_text(path)
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            if '"fusions"' in text:
                raise PorteroError(
                    f"{path}: is a calibration of an earlier release. The site now measures its own"
                    " threshold, so remove decision.calibration from the settings; or, for a site"
                    " with few accounts, make a new file with `portero calibrate FOLDER`"
                ) from None
            raise PorteroError(
                f"{path}: not a calibration; make one with `portero calibrate FOLDER`"
            ) from None
