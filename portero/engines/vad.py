"""Whether the caller is speaking, frame by frame, on a line with noise and echo."""

import math
from collections import deque

from portero.codecs.audio import Audio, Decibels

_ABOVE_NOISE: Decibels = 8
_QUIETEST: Decibels = -66
_NOISE_FRAMES = 250  # five seconds
_ECHO_FRAMES = 25  # an echo comes within half a second
_LOUDEST_ECHO: Decibels = -9
_ECHO_MARGIN: Decibels = 9


def level(frame: Audio) -> Decibels:
    mean = float(frame.sum()) / len(frame)
    return 10 * math.log10(max(float(frame @ frame) / len(frame) - mean * mean, 1e-10))


class EnergyVad:
    """Speech is what stands above the line's noise, and above any echo of what was just played.

    The echo is taken to be as loud as an echo can be until the line shows that it is fainter.
    """

    def __init__(self) -> None:
        self._heard: deque[Decibels] = deque(maxlen=_NOISE_FRAMES)
        self._played: deque[Decibels] = deque([-100.0] * _ECHO_FRAMES, _ECHO_FRAMES)
        self._returned: deque[Decibels] = deque(maxlen=2 * _NOISE_FRAMES)
        self._noise: Decibels = -100
        self._echo: Decibels = _LOUDEST_ECHO
        self._frames = 0
        self.may_be_echo = False
        """Whether the last frame stood above the noise, but no higher than an echo would."""

    def __call__(self, heard: Decibels, played: Decibels) -> bool:
        self._heard.append(heard)
        self._played.append(played)
        recent = max(self._played)
        if recent > -40:
            self._returned.append(heard - recent)
        if self._frames % 10 == 0:
            self._learn()
        self._frames += 1
        loud = heard > max(self._noise + _ABOVE_NOISE, _QUIETEST)
        self.may_be_echo = loud and heard <= recent + self._echo
        return loud and not self.may_be_echo

    def _learn(self) -> None:
        self._noise = sorted(self._heard)[len(self._heard) // 6]
        if len(self._returned) > 2 * _ECHO_FRAMES:
            usual = sorted(self._returned)[len(self._returned) * 3 // 4]
            self._echo = min(usual + _ECHO_MARGIN, _LOUDEST_ECHO)
