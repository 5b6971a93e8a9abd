"""How many digits a caller has said, guessed from the lengths of their sounds.

Recognition is most of what a call costs, and many callers pause at each digit. So the recogniser
is left alone in a pause that must have more digits after it. A wrong guess only costs time.
"""

import statistics

from portero.codecs.audio import FRAME_TIME, Seconds

# Set on the tuning speakers and the scripted voices (docs/training.md).
_GAP = 3  # frames without sound, between two words
_ROUNDING = 0.4  # of a digit
_LONGEST_DIGIT = 28  # frames
_WORD_BY_WORD = 4  # so many sounds of a digit's length show the pace by themselves


class DigitCount:
    def __init__(self, pace: Seconds) -> None:
        self.pace = pace
        """How long a digit sounds for."""
        self._known = self._frames = 0
        self._sounds: list[int] = []
        """The frames in each unbroken sound since the digits that are known."""
        self._last = 0

    def hear(self, frames: int, now: int) -> None:
        """So many frames of sound, which end now."""
        if not self._sounds or now - frames - self._last >= _GAP:
            self._sounds.append(0)
        self._sounds[-1] += frames
        self._frames += frames
        self._last = now

    def correct(self, digits: int) -> None:
        """All the sound so far was so many digits."""
        self._known, self._sounds = digits, []
        self.pace = self._frames * FRAME_TIME / digits

    def likely(self) -> int:
        pace = self.pace / FRAME_TIME
        if len(self._sounds) >= _WORD_BY_WORD and not self.run_together():
            pace = max(pace, statistics.median(self._sounds))
        return self._known + sum(max(int(frames / pace + _ROUNDING), 1) for frames in self._sounds)

    def run_together(self) -> bool:
        """Whether some were said with no gap between them, which makes the count doubtful."""
        return max(self._sounds, default=0) > _LONGEST_DIGIT
