"""Whether the caller is speaking, frame by frame, on a line with noise and echo."""

import bisect
import math
from collections import deque

from portero.codecs.audio import Audio, Decibels

_ABOVE_NOISE: Decibels = 8
_QUIETEST: Decibels = -66
_NOISE_FRAMES = 250  # five seconds
_ECHO_FRAMES = 25  # an echo comes within half a second
_LOUDEST_ECHO: Decibels = -9
_ECHO_MARGIN: Decibels = 9

_BACKGROUND: Decibels = 24  # a voice so far below the caller's is someone behind them
_LOUD: Decibels = -15  # what is louder may be a bang
_LOUDER: Decibels = 4  # more than one voice adds to its own peak
_OTHER_VOICE: Decibels = 6
_RISE_FRAMES = 8
_NEAR: Decibels = 13  # a caller's weak digits come so near their peak
_NEAR_OVER_TALK: Decibels = 8


def level(frame: Audio) -> Decibels:
    mean = float(frame.sum()) / len(frame)
    return 10 * math.log10(max(float(frame.dot(frame)) / len(frame) - mean * mean, 1e-10))


class _Recent:
    """The last so many levels, kept in order of size."""

    def __init__(self, count: int) -> None:
        self._count, self._by_age = count, deque[Decibels]()
        self.ordered: list[Decibels] = []

    def add(self, level: Decibels) -> None:
        if len(self._by_age) == self._count:
            del self.ordered[bisect.bisect_left(self.ordered, self._by_age.popleft())]
        self._by_age.append(level)
        bisect.insort(self.ordered, level)


class EnergyVad:
    """Speech is what stands above the line's noise, and above any echo of what was just played.

    The echo is taken to be as loud as an echo can be until the line shows that it is fainter.
    """

    def __init__(self) -> None:
        self._heard, self._returned = _Recent(_NOISE_FRAMES), _Recent(2 * _NOISE_FRAMES)
        self._played: deque[Decibels] = deque([-100.0] * _ECHO_FRAMES, _ECHO_FRAMES)
        self._loudest_played: Decibels = -100
        self._noise: Decibels = -100
        self._echo: Decibels = _LOUDEST_ECHO
        self._frames = 0
        self.may_be_echo = False
        """Whether the last frame stood above the noise, but no higher than an echo would."""

    def __call__(self, heard: Decibels, played: Decibels) -> bool:
        self._heard.add(heard)
        oldest = self._played[0]
        self._played.append(played)
        if played >= self._loudest_played:
            self._loudest_played = played
        elif oldest == self._loudest_played:
            self._loudest_played = max(self._played)
        recent = self._loudest_played
        if recent > -40:
            self._returned.add(heard - recent)
        if self._frames % 10 == 0:
            self._learn()
        self._frames += 1
        loud = heard > _QUIETEST and heard > self._noise + _ABOVE_NOISE
        self.may_be_echo = loud and heard <= recent + self._echo
        return loud and not self.may_be_echo

    def _learn(self) -> None:
        heard, returned = self._heard.ordered, self._returned.ordered
        self._noise = heard[len(heard) // 6]
        if len(returned) > 2 * _ECHO_FRAMES:
            usual = returned[len(returned) * 3 // 4]
            self._echo = min(usual + _ECHO_MARGIN, _LOUDEST_ECHO)


class Loudness:
    """How loud the loudest voice of an utterance is, and when it spoke. Times are in frames."""

    def __init__(self, other_talk: int) -> None:
        """A voice that comes in louder after `other_talk` frames of sound is another voice."""
        self._peaks: deque[Decibels] = deque(maxlen=other_talk)
        self.peak: Decibels = -100
        self.last = 0
        """When a sound last came near the peak."""
        self.rose = 0
        """When a voice last came in louder than all before it."""
        self._before: Decibels = -100

    @property
    def over_talk(self) -> bool:
        """Whether it came in over another voice, and not only over the hiss of a room."""
        return self._before > self.peak - _BACKGROUND

    def hear(self, level: Decibels, now: int) -> None:
        """A frame with speech in it."""
        self.peak = max(self.peak, level)
        self._peaks.append(self.peak)
        if level > self._peaks[-min(len(self._peaks), _RISE_FRAMES)] + _LOUDER:
            self.rose = now
            if len(self._peaks) == self._peaks.maxlen and self._peaks[0] < level - _OTHER_VOICE:
                self._before = self._peaks[0]
        if level > self.peak - (_NEAR_OVER_TALK if self.over_talk else _NEAR):
            self.last = now

    def is_background(self, level: Decibels) -> bool:
        return level <= min(self.peak, _LOUD) - _BACKGROUND
