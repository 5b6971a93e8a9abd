"""Looks for each syllable of an utterance among the stored moments, at any speed within 5%.

A rough search gives each syllable a few candidates. Each is then aligned closely and described by
a few cues, which a logistic regression turns into the log odds that it is the same recording.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from portero.engines.freshness.fingerprint import BINS, History
from portero.engines.freshness.harmonics import Harmonics, sampled
from portero.engines.freshness.products import products
from portero.engines.spectra import Floats, moving_max, moving_mean

Indices = NDArray[np.int_]
Numbers = NDArray[np.float64]

# From `python -m training.freshness`, in the order of `Syllables._matches`.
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
_USUAL_SYLLABLES = 5
_PITCHES = np.exp(np.linspace(-0.056, 0.056, 17))
_UNCHANGED = len(_PITCHES) // 2
_TEMPOS, _SHIFTS = np.repeat([0.95, 1, 1.05], 3), np.tile([-1, 0, 1], 3)
# Resampling changes the pitch with the tempo, and a tempo change leaves it alone.
_POSSIBLE = (np.abs(_PITCHES - 1) < 0.01) | (np.abs(_TEMPOS[:, None] * _PITCHES - 1) < 0.035)

# In frames of 10 ms from a syllable's centre.
_REACH, _ASIDE = 20, 4
_LEEWAY = _ASIDE + 3  # with a frame each for the rough shift, the fine one and the tempo
_MARGIN = _REACH + _LEEWAY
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

    @property
    def allowance(self) -> float:
        """For a sum over utterances: each syllable lowers the evidence, even a faint old one."""
        return max(len(self.cues), _FEWEST_SYLLABLES) - _USUAL_SYLLABLES


class Syllables:
    def __init__(self, harmonics: Harmonics) -> None:
        # Codecs are truest where the spectrum is strongest.
        strength = harmonics.envelope - harmonics.envelope.max(axis=1, keepdims=True)
        ripple = harmonics.ripple * np.exp(0.15 * strength)
        around = _centres(harmonics.loudness)[:, None] + np.arange(-_MARGIN, _MARGIN + 1)
        around = np.clip(around, 0, len(ripple) - 1)
        self._ripple = sampled(ripple[around], BINS * _PITCHES[:, None])
        """By syllable, frame, pitch and bin."""

    def search(self, heard: History) -> tuple[Matches, Indices]:
        """Also the stored utterances that hold most of the syllables as they are, best first."""
        anchors = np.arange(0, len(heard.frames), 2)
        rough = self._rough_agreement(heard, anchors)
        shifted = rough.max(axis=2)
        best = shifted.max(axis=1)
        peaks = np.where(best == moving_max(best, 5), best, -np.inf)
        count = min(_CANDIDATES, len(anchors))
        found = np.argpartition(-peaks, count - 1)[:, :count]
        shifts = _ROUGH_SHIFTS[np.take_along_axis(shifted, found[:, None], 2).argmax(axis=1)]
        unchanged = rough[:, :, _ROUGH_PITCHES.index(_UNCHANGED)].max(axis=1)
        utterances = heard.utterances[anchors]
        starts = np.flatnonzero(np.diff(utterances, prepend=-1))
        held = np.maximum.reduceat(unchanged, starts, axis=1).sum(axis=0)
        return self._matches(heard, anchors[found], shifts), utterances[starts[np.argsort(-held)]]

    def _rough_agreement(self, heard: History, anchors: Indices) -> Floats:
        """Of four moments about each anchor. By syllable, shift, pitch and anchor."""
        stored = heard.signs(*heard.near(heard.frames[anchors, None] + _ROUGH_FRAMES, 1))
        frames = _MARGIN + _ROUGH_SHIFTS[:, None, None] + _ROUGH_FRAMES
        own = self._ripple[:, frames, np.array(_ROUGH_PITCHES)[:, None]]
        stored = stored.reshape(len(anchors), -1)
        return products(own.reshape(-1, stored.shape[1]), stored).reshape(*own.shape[:3], -1)

    def _matches(self, heard: History, anchors: Indices, shifts: Indices) -> Matches:
        """Arrays go by syllable and candidate."""
        agreement, offsets, count = self._agreement(heard, anchors)
        syllable, candidate = np.ix_(*map(np.arange, anchors.shape))

        def along(paths: Indices) -> Floats:
            """A path has a frame for each offset. Adds an axis for the pitch."""
            return agreement[syllable[..., None], candidate[..., None], range(len(offsets)), paths]

        ways = np.rint(_TEMPOS[:, None] * offsets).astype(int) - offsets + _SHIFTS[:, None]
        paths = _LEEWAY + shifts[..., None] + ways[:, None, None]
        totals = np.moveaxis(np.einsum("...op->...p", along(paths)), 0, 2)
        totals = np.where(_POSSIBLE, totals, -np.inf).reshape(*anchors.shape, -1)
        way, pitch = np.divmod(totals.argmax(axis=2), len(_PITCHES))
        path, total = paths[way, syllable, candidate], totals.max(axis=2)

        damped = count + 4  # a few moments agree by chance more often than many
        likeness = total / damped
        # A copy stands out from the other takes of its word, whatever the line did to it.
        rivals = np.sort(likeness)[:, ::-1].take([1, 2, 3], axis=1, mode="wrap")
        rivals = np.minimum(rivals.mean(axis=1, keepdims=True), _BEST_RIVALS)
        # A steady pitch agrees with any other, even out of step. A copy does not.
        early, late = (along(path + by).sum(axis=2) for by in (-_ASIDE, _ASIDE))
        out_of_step = np.maximum(early, late).max(axis=2) / damped
        # A copy gains nothing if each moment may choose its own change of pitch.
        pitch_error = (along(path).max(axis=3).sum(axis=2) - total) / count
        pitch_error = np.log((pitch_error + 0.005) / np.maximum(likeness, 0.001))
        # Among few utterances, a new take too can stand out, for want of rivals.
        scarcity = 1 / (heard.utterances[-1] + 1)
        cues = likeness, rivals, out_of_step, pitch_error, np.log(count), scarcity
        return Matches(np.stack(np.broadcast_arrays(*cues), axis=2), pitch)

    def _agreement(self, heard: History, anchors: Indices) -> tuple[Floats, Indices, Indices]:
        """Of each moment within reach of an anchor, with the frames about its place here.

        By syllable, candidate, offset, frame and pitch. Also the offsets, and the count of moments.
        """
        offsets = np.arange(-_REACH, _REACH + 1)
        moments, present = heard.near(heard.frames[anchors][..., None] + offsets, 0)
        apart = 1 if present[..., 1::2].any() else 2  # format 2 has only every second frame
        signs = heard.signs(moments[..., ::apart], present[..., ::apart]).astype(np.float32)
        rows, pitches = self._ripple.reshape(len(anchors), -1, len(BINS)), len(_PITCHES)
        about = sliding_window_view(rows, (2 * _LEEWAY + 1) * pitches, 1)[:, :: apart * pitches]
        agreement = (signs.swapaxes(1, 2) @ about).swapaxes(1, 2)
        return agreement.reshape(*signs.shape[:3], -1, pitches), offsets[::apart], present.sum(2)


def _centres(loudness: Floats) -> Indices:
    """The frame in the middle of each of the loudest syllables."""
    smooth = moving_mean(loudness, 9)
    peaks = np.fromiter(itertools.islice(_peaks(smooth), _MOST_SYLLABLES), int)
    # Not measured from the loudest, or one click or shout would hide all the rest.
    peaks = peaks[smooth[peaks] >= smooth[peaks[:_FEWEST_SYLLABLES]].min() - 2.5, None]
    near = np.clip(peaks + np.arange(-10, 11), 0, len(smooth) - 1)
    weights = np.maximum(loudness[near] - smooth[peaks] + 3, 1e-3)
    centres: Indices = np.rint(np.average(near, axis=1, weights=weights)).astype(int)
    return centres


def _peaks(smooth: Floats) -> Iterator[int]:
    """Those within 8 nats of the highest, 25 frames apart, that rise 0.5 on both sides.

    The highest comes first.
    """
    x = np.concatenate([low := [smooth.min() - 1], smooth, low])
    tops = np.flatnonzero((smooth > x[:-2]) & (smooth >= x[2:]) & (smooth >= smooth.max() - 8)) + 1
    hidden = np.zeros(len(x), bool)
    for top in tops[np.argsort(-x[tops])].tolist():
        if not hidden[top]:
            hidden[max(top - 24, 0) : top + 25] = True
            # On each side, it must fall that far before anything higher comes.
            sides, high = (x[top::-1], x[top:]), x[top]
            if all(s[((s > high) | (s <= high - 0.5)).argmax()] < high for s in sides):
                yield top - 1
