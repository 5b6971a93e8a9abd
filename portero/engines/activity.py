"""Where the sound is in an utterance, judged against the utterance's own quietest parts."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from portero.codecs.audio import FRAME, Audio, Decibels, at_level, frames, levels

DEAD: Decibels = -85
"""Below this there is no signal at all: digital silence says nothing about the line's noise."""


def percentile(values: NDArray[np.floating], share: float) -> float:
    """As numpy's, which takes ten times as long over a few hundred values."""
    ordered, place = np.sort(values), (len(values) - 1) * share / 100
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return float(low + (high - low) * (place % 1))


def widened(mask: NDArray[np.bool_], by: int) -> NDArray[np.bool_]:
    """Also true up to `by` places from where it was."""
    return np.convolve(mask, np.ones(2 * by + 1))[by : by + len(mask)] > 0


def condensed(audio: Audio, margin: int = 8) -> Audio:
    """At a standard level, and with no more of a pause than `margin` frames about each sound."""
    padded = frames(np.pad(audio, margin * FRAME))
    return at_level(padded[sounding(audio, margin) + margin].ravel(), -24)


def sounding(audio: Audio, margin: int = 8) -> NDArray[np.intp]:
    """The numbers of the frames that `condensed` keeps. Some may lie just beyond the ends."""
    each = levels(audio)
    live = each[each > DEAD]
    if not live.size:
        return np.zeros(0, np.intp)
    loud = each >= max(min(percentile(live, 10) + 5, live.max() - 10), live.max() - 45)
    return np.flatnonzero(widened(np.pad(loud, margin), margin)) - margin


@dataclass(frozen=True)
class Speech:
    alone: Audio
    """Only what stands above the noise."""
    whole: Audio
    """With the weak sounds about it too."""
    snr: Decibels
    """Of the peaks over the noise: about 16 where the mean ratio is 10."""


def speech_in(audio: Audio) -> Speech:
    """At a standard level."""
    each = levels(audio)
    live = each > DEAD
    if not live.any():
        return Speech(audio[:0], audio[:0], 0)
    floor, peak = (percentile(each[live], share) for share in (10, 95))
    loud = each >= max(min(floor + 6, peak - 8), peak - 32)
    alone, whole = (frames(audio)[widened(loud, by) & live].ravel() for by in (2, 7))
    return Speech(at_level(alone, -24), at_level(whole, -24), peak - floor)
