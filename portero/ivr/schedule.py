"""When to run the recogniser during a turn. Times are in frames.

Recognition is most of what a call costs, and many callers pause at each digit. So it is left out
in a pause that must have more digits after it. A wrong guess only costs time.
"""

import statistics

from portero.codecs.audio import FRAME_TIME, Seconds
from portero.engines.vad import Loudness
from portero.ivr import timing
from portero.ivr.timing import in_frames

PAUSE = in_frames(timing.RECOGNISE_AFTER)
_LATE, _LAST = in_frames(timing.RECOGNISE_LATE), in_frames(timing.RECOGNISE_LAST)
_FAINTER, _FAINTER_IN_TALK = in_frames(timing.FAINTER), in_frames(timing.FAINTER_IN_TALK)

# Set on the tuning speakers and the scripted voices (docs/training.md).
_GAP = 3  # frames without sound, between two words
_ROUNDING = 0.4  # of a digit
_LONGEST_DIGIT = 28  # frames
_WORD_BY_WORD = 4  # so many sounds of a digit's length show the pace by themselves


class DigitCount:
    """How many digits a caller has said, guessed from the lengths of their sounds."""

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


class Schedule:
    def __init__(
        self, length: int | None, longest_pause: int, digits: DigitCount, loudness: Loudness
    ) -> None:
        self._length, self._longest_pause = length or 0, longest_pause
        self._digits, self._loudness = digits, loudness
        self._patience, self._next = PAUSE, 0
        self.checked = 0
        """When the recogniser last ran."""

    def note_check(self, now: int) -> None:
        self.checked = now
        self.put_off(now, timing.CHECK_IN_NOISE)

    def put_off(self, now: int, by: Seconds) -> None:
        """The next of the checks that need no pause."""
        self._next = max(self._next, now + in_frames(by))

    def is_due_in_pause(self, now: int, quiet: int) -> bool:
        if quiet == PAUSE:
            self._patience = self._wait_in_pause()
            if self._length and not self._loudness.over_talk:
                self.put_off(now, timing.CHECK_AFTER_PAUSE)
        return quiet >= self._patience

    def is_due_in_noise(self, now: int, quiet: int, sounding: bool) -> bool:
        wait = _FAINTER_IN_TALK if self._loudness.over_talk else _FAINTER
        fainter = sounding and self.checked < self._loudness.last + wait <= now
        regular = now >= self._next and quiet < PAUSE
        return (fainter or regular) and self._digits.likely() >= self._length

    def _wait_in_pause(self) -> int:
        missing = self._length - self._digits.likely()
        if self._loudness.over_talk:
            return _LATE if missing > 0 else PAUSE
        if not self._length:  # only the whole pause can end the turn
            return self._longest_pause - in_frames(timing.CONFIRMATION)
        if missing <= 0:
            return PAUSE
        return _LATE if missing == 1 or self._digits.run_together() else _LAST
