"""Gathers a line's frames into one utterance, and decides when the caller has finished."""

from collections import deque

import numpy as np

from portero.auth.evidence import FEWEST_PHONES, SURE_ENOUGH, Engines, Evidence, Utterance
from portero.codecs.audio import FRAME_TIME, Audio, Decibels, Seconds
from portero.dialogs.actions import Ask, Expect
from portero.engines.recognition.phones import BLANK
from portero.engines.recognition.recogniser import STEP, best_phones
from portero.ivr import timing
from portero.ivr.timing import in_frames
from portero.languages.language import Language

_LONGEST_PAUSE = {
    Expect.NUMBER: timing.PAUSE_IN_NUMBER,
    Expect.NAME: timing.PAUSE_IN_NAME,
    Expect.NAME | Expect.NUMBER: timing.PAUSE_IN_EITHER,
}
_ONSET, _RESUMING = in_frames(timing.ONSET), in_frames(timing.RESUMING)
_EARLY, _LATE = in_frames(timing.RECOGNISE_AFTER), in_frames(timing.RECOGNISE_LATE)
_NEARLY_ALL = 0.85  # of the speech that the whole number would take
_BACKGROUND: Decibels = 24
"""A voice so far below the caller's is someone behind them."""


class TurnDetector:
    """It counts in frames, which are the line's clock."""

    def __init__(self, ask: Ask, engines: Engines, language: Language, pace: Seconds) -> None:
        """`pace` is how long this caller's digits sound for."""
        self._ask, self._engines, self._language, self.pace = ask, engines, language, pace
        pause = timing.PAUSE_IN_KNOWN_LENGTH if ask.length else _LONGEST_PAUSE[ask.speech]
        self._longest_pause = in_frames(pause)
        self._lead_in: deque[Audio] = deque(maxlen=in_frames(timing.LEAD_IN))
        self._frames: list[Audio] = []
        self._run = self._voiced = self._quiet = self._confirmed_at = 0
        self._next_check = in_frames(timing.FIRST_CHECK_IN_NOISE)
        self._peak: Decibels = -100
        self._so_far: Utterance | None = None
        """What was said before this pause."""
        self._whole: Evidence | None = None
        """Of that, if it is the whole number."""

    @property
    def busy(self) -> bool:
        return bool(self._frames)

    def interrupts(self) -> bool:
        """Whether speech has begun, rather than a cough or a door."""
        every = in_frames(timing.BARGE_IN)
        due = self.busy and len(self._frames) % every == 0 and self._voiced >= every // 2
        return due and self._ask.barge_in and self._is_speech(self._utterance())

    def hear(self, frame: Audio, level: Decibels, voiced: bool, prompting: bool) -> Evidence | None:
        """The evidence of the utterance, if that ends with this frame."""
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
        if self._run >= _RESUMING:
            self._quiet, self._so_far, self._whole = 0, None, None
        if self._run >= _ONSET:
            self._peak = max(self._peak, min(level, -15))
        return self._ending(prompting)

    def _ending(self, prompting: bool) -> Evidence | None:
        length, sound = self._ask.length or 0, self._voiced * FRAME_TIME
        enough = 0 < length * timing.SHORTEST_DIGIT <= sound
        # Recognition is most of what a call costs, so it waits longer if digits must be missing.
        likely = sound >= _NEARLY_ALL * length * self.pace
        if self._so_far is None and (self._quiet == _LATE or (likely and self._quiet == _EARLY)):
            self._so_far = self._utterance()
            self._confirmed_at = self._quiet + in_frames(timing.CONFIRMATION)
            self._whole = self._if_whole(self._so_far) if enough else None
        elif self._so_far is None and len(self._frames) >= self._next_check and enough:
            utterance = self._utterance()
            last = utterance.posteriors[-round(timing.NO_PHONES / STEP) :]
            if (last.argmax(axis=1) == BLANK).all() and (whole := self._if_whole(utterance)):
                return whole
        if len(self._frames) * FRAME_TIME >= timing.LONGEST_UTTERANCE:
            return self._engines.analyse(self._utterance(), self._ask)
        if self._so_far is None:
            return None
        if self._whole:
            return self._whole if self._quiet >= self._confirmed_at else None
        if prompting and not self._ask.barge_in:
            self._quiet = _EARLY  # the caller is waiting for the rest of the digits
        elif self._quiet >= self._longest_pause:
            if self._is_speech(self._so_far):
                return self._engines.analyse(self._so_far, self._ask)
            self._frames, self._so_far, self._peak, self._quiet = [], None, -100, 0
            self._next_check = in_frames(timing.FIRST_CHECK_IN_NOISE)
        return None

    def _if_whole(self, utterance: Utterance) -> Evidence | None:
        """Its evidence, if it has all the digits. Either way it shows the caller's pace."""
        heard = self._engines.read(utterance, self._ask.length, quick=True)
        whole = heard.complete and heard.confidence > SURE_ENOUGH
        if readings := (
            heard if whole else self._engines.read(utterance, None, quick=True)
        ).readings:
            self.pace = self._voiced * FRAME_TIME / len(readings[0].digits)
        return self._engines.analyse(utterance, self._ask, heard) if whole else None

    def _is_speech(self, utterance: Utterance) -> bool:
        return len(best_phones(utterance.posteriors)) >= FEWEST_PHONES - (self._ask.length is None)

    def _utterance(self) -> Utterance:
        self._next_check = max(
            self._next_check, len(self._frames) + in_frames(timing.CHECK_IN_NOISE)
        )
        return self._engines.utterance(np.concatenate(self._frames), self._language)
