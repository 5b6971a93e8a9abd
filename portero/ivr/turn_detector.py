"""Gathers a line's frames into one utterance, and decides when it is over."""

from collections import deque
from collections.abc import Callable

import numpy as np

from portero.auth.evidence import Spoken
from portero.codecs.audio import Audio, Decibels
from portero.dialogs.actions import Ask, Expect
from portero.engines.recognition.phones import BLANK

# In frames of 20 ms.
_ONSET = 4  # voiced in a row
_LEAD_IN = 20
_BARGE_IN = 15  # how often a sound over a prompt is checked for speech
_LOOK = 10  # after so much silence the engines start, while the rest of it passes
_LATE_LOOK = 24  # the same, when too little has been said to be the whole number
_CONFIRMATION = 5  # after a look: the faint start of "six" can be heard before the line is loud
_PATIENCE = {Expect.NUMBER: 75, Expect.NAME: 45, Expect.NAME | Expect.NUMBER: 65}
_PATIENCE_FOR_THE_REST = 125  # of a number whose length is known
_SHORTEST_DIGIT = 5
BRISK_PACE = 11.0
"""Voiced frames a digit, until a caller's own pace is known."""
_FIRST_GLANCE, _GLANCE = 200, 50  # when to look if noise never lets the line fall silent
_LONGEST = 1200

_NEARLY = 0.85  # of the speech that the whole number would take
_BACKGROUND: Decibels = 24
"""A voice so far below the caller's is someone behind them."""


class TurnDetector:
    def __init__(self, ask: Ask, make: Callable[[Audio], Spoken], pace: float) -> None:
        self._ask, self._make, self.pace = ask, make, pace
        self._patience = _PATIENCE_FOR_THE_REST if ask.length else _PATIENCE[ask.speech]
        self._lead_in: deque[Audio] = deque(maxlen=_LEAD_IN)
        self._frames: list[Audio] = []
        self._run = self._voiced = self._quiet = self._looked = 0
        self._next_glance = _FIRST_GLANCE
        self._peak: Decibels = -100
        self._so_far: Spoken | None = None
        self._complete = False

    @property
    def busy(self) -> bool:
        return bool(self._frames)

    def interrupts(self) -> bool:
        """Whether speech has begun, rather than a cough or a door."""
        due = self.busy and len(self._frames) % _BARGE_IN == 0 and self._voiced >= _BARGE_IN // 2
        return due and not self._ask.dictation and self._look().is_speech

    def hear(self, frame: Audio, level: Decibels, voiced: bool, prompting: bool) -> Spoken | None:
        """The utterance, if it ends with this frame."""
        voiced = voiced and level > self._peak - _BACKGROUND
        self._run = self._run + 1 if voiced else 0
        if not self.busy:
            self._lead_in.append(frame)
            if self._run >= _ONSET:
                self._frames, self._voiced = list(self._lead_in), self._run
            return None
        self._frames.append(frame)
        self._voiced += voiced
        self._quiet += 1
        if self._run >= 2:
            self._quiet, self._so_far, self._complete = 0, None, False
        if self._run >= _ONSET:
            self._peak = max(self._peak, min(level, -15))
        return self._ending(prompting)

    def _ending(self, prompting: bool) -> Spoken | None:
        length = self._ask.length or 0
        enough = 0 < length * _SHORTEST_DIGIT <= self._voiced
        # Looking is most of what a call costs, and many callers pause after every digit.
        likely = self._voiced >= _NEARLY * length * self.pace
        if self._so_far is None and (
            self._quiet == _LATE_LOOK or (likely and self._quiet == _LOOK)
        ):
            self._so_far, self._looked = self._look(), self._quiet
            if enough:
                self._count(self._so_far, length)
        elif self._so_far is None and len(self._frames) >= self._next_glance and enough:
            spoken = self._look()
            if (spoken.posteriors[-15:].argmax(axis=1) == BLANK).all() and spoken.is_complete:
                return spoken
        if len(self._frames) >= _LONGEST:
            return self._look()
        if self._so_far is None:
            return None
        if self._complete:
            return self._so_far if self._quiet >= self._looked + _CONFIRMATION else None
        if prompting and self._ask.dictation:
            self._quiet = _LOOK  # the caller is waiting for the rest of the digits
        elif self._quiet >= self._patience:
            if self._so_far.is_speech:
                return self._so_far
            self._frames, self._so_far, self._peak, self._quiet = [], None, -100, 0
        return None

    def _count(self, spoken: Spoken, length: int) -> None:
        self._complete = spoken.is_complete
        if digits := length if self._complete else spoken.digits_so_far:
            self.pace = self._voiced / digits
        if self._complete and self._ask.dictation:  # a verdict comes next
            spoken.prepare()

    def _look(self) -> Spoken:
        self._next_glance = max(len(self._frames) + _GLANCE, _FIRST_GLANCE)
        return self._make(np.concatenate(self._frames))
