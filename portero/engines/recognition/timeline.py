"""Where the rows of the posteriors lie in the audio, and how loud it is there."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_closing, uniform_filter1d

from portero.codecs.audio import FRAME, Audio, Decibels, levels
from portero.engines.activity import DEAD, sounding, widened
from portero.engines.recognition.spotting import Spot

# In frames of 20 ms. A phone is heard at its start, so a word runs on after its last.
_BEFORE, _AFTER = 5, 8
_FADING = 10  # more on each side, for a sound that is still above the background
_SHORT_GAP = 12
_BRIEFEST_BACKGROUND = 15
_VOICE: Decibels = 12  # over the noise: the swing of steady babble is less


class Timeline:
    def __init__(self, audio: Audio) -> None:
        self._audio, each = audio, levels(audio)
        self._frames = np.clip(sounding(audio)[::2], 0, len(each) - 1)
        self._levels = 10 * np.log10(np.maximum(uniform_filter1d(10 ** (each / 10), 3), 1e-10))
        self._noise = float(np.percentile(each[each > DEAD], 10)) if self._frames.size else DEAD

    def frame(self, row: int) -> int:
        return int(self._frames[row])

    def level(self, spot: Spot) -> Decibels:
        """At its loudest."""
        return float(self._levels[self.frame(spot.first) : self.frame(spot.last) + 4].max())

    def background(self, spots: Sequence[Spot]) -> Decibels:
        """The peaks of the sound away from these."""
        away = self._levels[~widened(self._covered(spots), 3)]
        return float(np.percentile(away, 92)) if len(away) >= _BRIEFEST_BACKGROUND else DEAD

    def has_other_sounds(self, spots: Sequence[Spot]) -> bool:
        away = self._levels[~widened(self._covered(spots), _FADING)]
        loud = away > max(self._noise + _VOICE, self._levels.max() - 35)
        return int(loud.sum()) >= _BRIEFEST_BACKGROUND // 2

    def only(self, spots: Sequence[Spot], rest: Sequence[Spot] = ()) -> Audio:
        """The audio of these, with silence in place of the rest."""
        own = self._covered(spots)
        fading = widened(own, _FADING) & (self._levels > self.background([*spots, *rest]))
        loud = [spot for spot in rest if self.level(spot) > self._levels[own].max() - 12]
        near = self._covered(loud, 1, 3)
        kept = (own & ~near) | (fading & ~self._covered(rest)) | self._covered(spots, 2, 4)
        # A short gap between two words may hold a faint one.
        kept |= binary_closing(kept, np.ones(_SHORT_GAP, bool)) & ~near
        edges = np.repeat(kept, FRAME).astype(np.float32)
        audio: Audio = self._audio[: len(edges)] * uniform_filter1d(edges, FRAME // 2)
        return audio

    def _covered(
        self, spots: Sequence[Spot], before: int = _BEFORE, after: int = _AFTER
    ) -> NDArray[np.bool_]:
        covered = np.zeros(len(self._levels), bool)
        for spot in spots:
            covered[max(self.frame(spot.first) - before, 0) : self.frame(spot.last) + after] = True
        return covered
