"""Where the rows of the posteriors lie in the audio, and how loud it is there."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from portero.codecs.audio import FRAME, Audio, Decibels, frames, levels
from portero.engines.activity import DEAD, percentile, sounding, widened
from portero.engines.recognition.spotting import Spot
from portero.engines.spectra import Floats

# In frames of 20 ms. A phone is heard at its start, so a word runs on after its last.
_BEFORE, _AFTER = 5, 8
_FADING = 10  # more on each side, for a sound that is still above the background
_SHORT_GAP = 12
_BRIEFEST_PAUSE = 6
_BRIEFEST_BACKGROUND = 15
_VOICE: Decibels = 12  # over the noise: the swing of steady babble is less


class Timeline:
    def __init__(self, audio: Audio) -> None:
        self._audio, each = audio, levels(audio)
        self._frames = np.clip(sounding(audio)[::2], 0, len(each) - 1)
        self._levels = 10 * np.log10(np.maximum(_smoothed(10 ** (each / 10), 1), 1e-10))
        self._noise = percentile(each[each > DEAD], 10) if self._frames.size else DEAD

    def frame(self, row: int) -> int:
        return int(self._frames[row])

    def level(self, spot: Spot) -> Decibels:
        """At its loudest."""
        return float(self._levels[self.frame(spot.first) : self.frame(spot.last) + 4].max())

    def background(self, spots: Sequence[Spot]) -> Decibels:
        """The peaks of the sound away from these."""
        away = self._levels[~widened(self._covered(spots), 3)]
        return percentile(away, 92) if len(away) >= _BRIEFEST_BACKGROUND else DEAD

    def has_other_sounds(self, spots: Sequence[Spot]) -> bool:
        away = self._levels[~widened(self._covered(spots), _FADING)]
        loud = away > max(self._noise + _VOICE, self._levels.max() - 35)
        return int(loud.sum()) >= _BRIEFEST_BACKGROUND // 2

    def is_pause_between(self, first: Spot, second: Spot) -> bool:
        between = self._levels[self.frame(first.last) : self.frame(second.first) + 1]
        quiet = between < min(self.level(first), self.level(second)) - _VOICE
        return int(quiet.sum()) >= _BRIEFEST_PAUSE

    def cut(self, spots: Sequence[Spot]) -> Audio:
        """The audio of these, and no more."""
        audio: Audio = frames(self._audio)[self._covered(spots)].ravel()
        return audio

    def only(self, spots: Sequence[Spot], rest: Sequence[Spot] = ()) -> Audio:
        """The audio of these, with silence in place of the rest."""
        own = self._covered(spots)
        fading = widened(own, _FADING) & (self._levels > self.background([*spots, *rest]))
        loud = [spot for spot in rest if self.level(spot) > self._levels[own].max() - 12]
        near = self._covered(loud, 1, 3)
        kept = (own & ~near) | (fading & ~self._covered(rest)) | self._covered(spots, 2, 4)
        # A short gap between two words may hold a faint one.
        for last, following in itertools.pairwise(np.flatnonzero(kept)):
            if 1 < following - last <= _SHORT_GAP:
                kept[last:following] |= ~near[last:following]
        edges = np.repeat(kept, FRAME).astype(np.float32)
        audio: Audio = self._audio[: len(edges)] * _smoothed(edges, FRAME // 4)
        return audio

    def _covered(
        self, spots: Sequence[Spot], before: int = _BEFORE, after: int = _AFTER
    ) -> NDArray[np.bool_]:
        covered = np.zeros(len(self._levels), bool)
        for spot in spots:
            covered[max(self.frame(spot.first) - before, 0) : self.frame(spot.last) + after] = True
        return covered


def _smoothed(values: NDArray[np.floating], by: int) -> Floats:
    """The mean of those up to `by` places away."""
    if not values.size:
        return values.astype(np.float32)
    sums = np.append(0, np.pad(values, by, "edge").cumsum(dtype=float))
    return np.asarray((sums[2 * by + 1 :] - sums[: len(values)]) / (2 * by + 1), np.float32)
