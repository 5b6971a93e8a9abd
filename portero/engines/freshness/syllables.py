"""Looks for each syllable of an utterance among the stored moments, at any speed within 5%.

A rough search gives each syllable a few candidates. Each is then aligned closely and described by
a few cues, which a logistic regression turns into the log odds that it is the same recording.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # it loads scipy.signal at first use, which spares most commands half a second
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from portero.engines.freshness.fingerprint import BINS, SPACING, Moments
from portero.engines.freshness.harmonics import Harmonics, sampled
from portero.engines.spectra import Floats

Indices = NDArray[np.int_]
Numbers = NDArray[np.float64]

# From `python -m training.freshness`, in the order of `Syllables._cues`.
WEIGHTS = np.array([21.72, -36.71, -4.37, -2.1, 1.54, -7.81])
BIAS = -4.73
# The training prints -0.77. That refuses 3% of the utterances of FSDD's george, who repeats himself
# more exactly than any tuning speaker, so the threshold stands just above his highest.
THRESHOLD = 1.0

# Like every constant below, set on the tuning speakers.
_FLOOR = -2  # log odds: a new syllable counts only so much against the old ones beside it
_STRAY = 3  # log odds: the cost of needing another change of pitch than the other syllables
_BEST_RIVALS = 0.33  # so that a syllable which is stored several times cannot hide behind itself

_FEWEST_SYLLABLES, _MOST_SYLLABLES, _CANDIDATES = 4, 16, 14
_PITCHES = np.exp(np.linspace(-0.056, 0.056, 17))
_UNCHANGED = len(_PITCHES) // 2
_TEMPOS, _SHIFTS = np.repeat([0.95, 1, 1.05], 3), np.tile([-1, 0, 1], 3)
# Resampling changes the pitch with the tempo, and a tempo change leaves it alone.
_POSSIBLE = (np.abs(_PITCHES - 1) < 0.01) | (np.abs(_TEMPOS[:, None] * _PITCHES - 1) < 0.035)

# In frames of 10 ms from a syllable's centre.
_REACH, _ASIDE = 20, 4
_MARGIN = _REACH + _ASIDE + 4
_ROUGH_FRAMES, _ROUGH_SHIFTS = np.array([-6, -2, 2, 6]), np.array([-1, 1])
_ROUGH_PITCHES = [1, 3, 5, 7, 8, 9, 11, 13, 15]


@dataclass(frozen=True)
class Matches:
    """A row for each syllable, and a column for each of its candidates."""

    cues: Numbers
    pitches: Indices
    """Which change of pitch fits best."""

    def evidence(self, weights: Numbers = WEIGHTS, bias: float = BIAS) -> float:
        """Of reused audio. One sure syllable gives much, and so do several likely ones."""
        strays = np.abs(self.pitches - np.arange(len(_PITCHES))[:, None, None]) > 1
        log_odds = (self.cues @ weights + bias - _STRAY * strays).max(axis=2)
        missing = max(_FEWEST_SYLLABLES - len(self.cues), 0)  # these count as new
        return float(np.logaddexp(log_odds, _FLOOR).sum(axis=1).max()) + missing * _FLOOR


class Syllables:
    def __init__(self, harmonics: Harmonics) -> None:
        # Codecs are truest where the spectrum is strongest.
        strength = harmonics.envelope - harmonics.envelope.max(axis=1, keepdims=True)
        ripple = harmonics.ripple * np.exp(0.15 * strength)
        around = _centres(harmonics.loudness)[:, None] + np.arange(-_MARGIN, _MARGIN + 1)
        around = np.clip(around, 0, len(ripple) - 1)
        self._ripple = sampled(ripple[around], BINS * _PITCHES[:, None])
        """By syllable, frame, pitch and bin."""

    def search(self, heard: Moments) -> tuple[Matches, Indices]:
        """Also the stored utterances that hold most of the syllables as they are, best first."""
        anchors = np.arange(0, len(heard.frames), 2)
        rough = self._rough_agreement(heard, anchors)
        shifted = rough.max(axis=2)
        best = shifted.max(axis=1)
        peaks = np.where(best == maximum_filter1d(best, 5, axis=1), best, -np.inf)
        cues, pitches = [], []
        for syllable, found in enumerate(np.argsort(-peaks, axis=1)[:, :_CANDIDATES]):
            shifts = _ROUGH_SHIFTS[shifted[syllable][:, found].argmax(axis=0)]
            own, pitch = self._cues(syllable, heard, anchors[found], shifts)
            cues.append(own)
            pitches.append(pitch)
        unchanged = rough[:, :, _ROUGH_PITCHES.index(_UNCHANGED)].max(axis=1)
        utterances, starts = np.unique(heard.frames[anchors] // SPACING, return_index=True)
        held = np.maximum.reduceat(unchanged, starts, axis=1).sum(axis=0)
        return Matches(np.array(cues), np.array(pitches)), utterances[np.argsort(-held)]

    def _rough_agreement(self, heard: Moments, anchors: Indices) -> Floats:
        """Of four moments about each anchor. By syllable, shift, pitch and anchor."""
        wanted = heard.frames[anchors, None] + _ROUGH_FRAMES
        nearest = np.searchsorted(heard.frames[:-1], wanted - 1)
        stored = heard.signs[nearest] * (np.abs(heard.frames[nearest] - wanted) <= 1)[..., None]
        frames = _MARGIN + _ROUGH_SHIFTS[:, None] + _ROUGH_FRAMES
        own = self._ripple[:, frames][..., _ROUGH_PITCHES, :].swapaxes(2, 3)
        return _products(own.reshape(*own.shape[:3], -1), stored.reshape(len(anchors), -1))

    def _cues(
        self, syllable: int, heard: Moments, anchors: Indices, shifts: Indices
    ) -> tuple[Numbers, Indices]:
        moments, offsets, present = _within_reach(heard, anchors)
        count = present.sum(axis=1)
        # By candidate, moment, frame and pitch.
        agreement = _products(heard.signs[moments] * present[..., None], self._ripple[syllable])
        candidate, moment = np.arange(len(moments))[:, None], np.arange(moments.shape[1])

        paths = np.rint(offsets[..., None] * _TEMPOS).astype(int) + _SHIFTS
        paths += _MARGIN + shifts[:, None, None]
        totals = agreement[candidate[..., None], moment[..., None], paths].sum(axis=1)
        totals = np.where(_POSSIBLE, totals, -np.inf).reshape(len(anchors), -1)
        way, pitch = np.divmod(totals.argmax(axis=1), len(_PITCHES))
        path, total = paths[candidate, moment, way[:, None]], totals.max(axis=1)

        damped = count + 4  # a few moments agree by chance more often than many
        likeness = total / damped
        # A copy stands out from the other takes of its word, whatever the line did to it.
        rivals = min(np.resize(np.sort(likeness)[::-1], 4)[1:].mean(), _BEST_RIVALS)
        # A steady pitch agrees with any other, even out of step. A copy does not.
        early, late = (agreement[candidate, moment, path + by] for by in (-_ASIDE, _ASIDE))
        out_of_step = np.maximum(early.sum(axis=1), late.sum(axis=1)).max(axis=1) / damped
        # A copy gains nothing if each moment may choose its own change of pitch.
        pitch_error = (agreement[candidate, moment, path].max(axis=2).sum(axis=1) - total) / count
        pitch_error = np.log((pitch_error + 0.005) / np.maximum(likeness, 0.001))
        # Among few utterances, a new take too can stand out, for want of rivals.
        scarcity = 1 / (heard.frames[-1] // SPACING + 1)
        cues = likeness, rivals, out_of_step, pitch_error, np.log(count), scarcity
        return np.stack(np.broadcast_arrays(*cues), axis=1), pitch


def _centres(loudness: Floats) -> Indices:
    """The frame in the middle of each of the loudest syllables."""
    smooth = uniform_filter1d(loudness, 9)
    padded = np.pad(smooth, 1, constant_values=smooth.min() - 1)
    lowest = smooth.max() - 8
    peaks = scipy.signal.find_peaks(padded, height=lowest, distance=25, prominence=0.5)[0] - 1
    peaks = peaks[np.argsort(-smooth[peaks])[:_MOST_SYLLABLES]]
    # Not measured from the loudest, or one click or shout would hide all the rest.
    peaks = peaks[smooth[peaks] >= smooth[peaks[:_FEWEST_SYLLABLES]].min() - 2.5, None]
    near = np.clip(peaks + np.arange(-10, 11), 0, len(smooth) - 1)
    weights = np.maximum(loudness[near] - smooth[peaks] + 3, 1e-3)
    centres: Indices = np.rint(np.average(near, axis=1, weights=weights)).astype(int)
    return centres


def _within_reach(heard: Moments, anchors: Indices) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """For each anchor: the moments about it, their frames from it, and which of them count."""
    wanted = anchors[:, None] + np.arange(-_REACH // 2, _REACH // 2 + 1)
    moments = np.clip(wanted, 0, len(heard.frames) - 1)
    offsets = heard.frames[moments] - heard.frames[anchors, None]
    present = (moments == wanted) & (np.abs(offsets) <= _REACH)
    return moments, offsets * present, present


def _products(first: NDArray[np.number], second: NDArray[np.number]) -> Floats:
    """Every row of one with every row of the other."""
    return np.tensordot(np.asarray(first, np.float32), np.asarray(second, np.float32), (-1, -1))
