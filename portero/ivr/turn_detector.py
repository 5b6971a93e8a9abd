"""Gathers a line's frames into one utterance, and decides when the caller has finished.

On a quiet line a pause decides. Where other sound fills the pauses, the recogniser does: it is run
now and then, and says when the caller's last word was.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from portero.auth.caller_voice import CallerVoice
from portero.auth.evidence import FEWEST_PHONES, Engines, Evidence
from portero.codecs.audio import FRAME_TIME, RATE, Audio, Decibels, Seconds, duration, speech_level
from portero.dialogs.actions import Ask, Expect
from portero.dialogs.events import Signal
from portero.engines.recognition.recogniser import best_phones
from portero.engines.recognition.selection import Selection
from portero.engines.recognition.utterance import SURE_ENOUGH, Utterance
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.engines.vad import Loudness
from portero.ivr import timing
from portero.ivr.confirmation import confirmation
from portero.ivr.schedule import PAUSE, DigitCount, Schedule
from portero.ivr.timing import in_frames
from portero.ivr.trailing import SAME_VOICE, Early, LastAnswer, judge
from portero.languages.language import Language

_LONGEST_PAUSE = {
    Expect.NUMBER: timing.PAUSE_IN_NUMBER,
    Expect.NAME: timing.PAUSE_IN_NAME,
    Expect.NAME | Expect.NUMBER: timing.PAUSE_IN_EITHER,
}
_ONSET, _RESUMING = in_frames(timing.ONSET), in_frames(timing.RESUMING)
_BARGE_IN, _LONGEST = in_frames(timing.BARGE_IN), in_frames(timing.LONGEST_UTTERANCE)
_TALK = 18  # phones
_NEAR_THE_PHONE: Decibels = -28  # a fainter voice cuts a prompt off only with digits


class TurnDetector:
    """It counts in frames, which are the line's clock."""

    def __init__(self, ask: Ask, engines: Engines, language: Language, last: LastAnswer) -> None:
        self._ask, self._engines, self._language = ask, engines, language
        self.last = last
        """Once there is an answer, it is that one."""
        pause = timing.PAUSE_IN_KNOWN_LENGTH if ask.length else _LONGEST_PAUSE[ask.speech]
        self._longest_pause = in_frames(pause)
        self._now = 0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._lead_in: deque[Audio] = deque(maxlen=in_frames(timing.LEAD_IN))
        self._frames: list[Audio] = []
        self._loudness = Loudness(in_frames(timing.OTHER_TALK))
        self._digits = DigitCount(self.last.pace)
        self._schedule = Schedule(
            self._ask.length, self._longest_pause, self._digits, self._loudness
        )
        self._run = self._voiced = self._quiet = self._onset = self._confirmed_at = 0
        self._only_talk = False
        """Whether the last check found speech with no answer in it."""
        self._early = False
        """Whether it began too soon to be an answer, and has not been judged yet."""
        self._so_far: Utterance | None = None
        """What was said before this pause."""
        self._whole: Evidence | None = None
        """Of that, if it is the whole number."""

    @property
    def busy(self) -> bool:
        """Whether an answer may be under way."""
        return bool(self._frames) and not (self._only_talk and self._is_old(self._loudness.rose))

    def interrupts(self) -> bool:
        """Whether the caller has begun, rather than a cough, a door or a television."""
        due = self._voiced >= _BARGE_IN // 2 and len(self._frames) % _BARGE_IN == 0
        if not due or self._early or not self._ask.barge_in:
            return False
        recent = np.concatenate(self._frames[-in_frames(timing.BARGE_IN_HEARD) :])
        utterance = self._engines.utterance(recent, self._language)
        if self._is_near(recent) and self._is_speech(utterance) and self._is_caller(utterance):
            return True
        return len(utterance.select(None).digits) > 1 and bool(utterance.number(None)[1].readings)

    def hear(
        self, frame: Audio, level: Decibels, voiced: bool, prompting: bool
    ) -> Evidence | Signal | None:
        """The answer, if that ends with this frame."""
        self._now += 1
        voiced = voiced and not self._loudness.is_background(level)
        self._run = self._run + 1 if voiced else 0
        if not self._frames:
            self._lead_in.append(frame)
            if self._run >= _ONSET:
                self._begin(prompting)
            return None
        self._frames.append(frame)
        self._voiced += voiced
        self._quiet += 1
        if self._run >= _RESUMING:
            self._quiet, self._so_far, self._whole = 0, None, None
        if self._run >= _ONSET:
            self._loudness.hear(level, self._now)
            self._digits.hear(_ONSET if self._run == _ONSET else 1, self._now)
        if prompting and not self._ask.barge_in:
            return None  # the prompt plays to its end
        if self._early:
            return None if prompting else self._judge_early()
        if len(self._frames) >= _LONGEST:
            return self._answer(self._utterance())
        return self._ending(prompting)

    def _begin(self, prompting: bool) -> None:
        self._frames, self._voiced, self._onset = list(self._lead_in), self._run, self._now
        self._digits.hear(self._run, self._now)
        self._schedule.put_off(self._now - len(self._frames), timing.FIRST_CHECK_IN_NOISE)
        trails = bool(self.last.pin) and self._now < in_frames(timing.TRAILING)
        self._early = prompting and (trails or not self._ask.barge_in)

    def _judge_early(self) -> Signal | None:
        if self._schedule.checked and self._now < self._schedule.checked + _BARGE_IN:
            return None
        utterance = self._utterance()
        began = (self._now - len(self._frames)) * FRAME_TIME
        verdict = judge(utterance, began, self._ask, self.last)
        idle = self._idle(utterance, utterance.select(self._ask.length))
        too_long = duration(utterance.audio) >= timing.LONGEST_UTTERANCE
        if verdict is Early.ANSWER:
            self._early, self._quiet = False, min(self._quiet, PAUSE - 1)
        elif idle is None or idle >= timing.NO_PHONES or too_long:
            lead_in = self._frames[-in_frames(timing.LEAD_IN) :]
            self._start_afresh()
            self._lead_in.extend(lead_in)
            return Signal.CORRECTED if verdict is Early.CORRECTION else None
        return None

    def _ending(self, prompting: bool) -> Evidence | None:
        if self._so_far is None:
            now, quiet, schedule = self._now, self._quiet, self._schedule
            paused = schedule.is_due_in_pause(now, quiet)
            if not (paused or schedule.is_due_in_noise(now, quiet, self._run > 0)):
                return None
            utterance = self._utterance()
            if answer := self._check(utterance, prompting):
                return answer
            if not paused:
                self._whole = None
                return None
            self._so_far = utterance
            if self._whole:
                digits = self._whole.recognition.readings[0].digits
                wait = confirmation(utterance, digits, self._ask, len(self._frames) - quiet)
                self._confirmed_at = quiet + in_frames(wait)
        if self._whole:
            return self._take(self._whole) if self._quiet >= self._confirmed_at else None
        if self._quiet >= self._longest_pause:
            if self._is_speech(self._so_far):
                return self._answer(self._so_far)
            self._start_afresh()
        return None

    def _check(self, utterance: Utterance, prompting: bool) -> Evidence | None:
        """The answer, if the words show that the caller has finished, though the line is loud."""
        found = utterance.select(self._ask.length, final=False)
        idle = self._idle(utterance, found)
        if 0 < (self._ask.length or 0) * timing.SHORTEST_DIGIT <= self._voiced * FRAME_TIME:
            self._whole = self._if_whole(utterance, found)
        if self._quiet >= PAUSE and not self._loudness.over_talk and not found.others:
            return None  # the pause will tell
        if self._whole and (idle is None or idle >= timing.NO_PHONES):
            return self._take(self._whole)
        if idle is None and self._loudness.over_talk and Expect.NAME in self._ask.speech:
            idle = (self._now - self._loudness.last) * FRAME_TIME
        if idle and in_frames(idle) >= self._longest_pause and not prompting:
            return self._answer(utterance)
        near = self._is_near(utterance.audio)
        answering = found.number or found.corrected or (near and self._is_caller(utterance))
        self._only_talk = not answering and len(best_phones(utterance.posteriors)) >= _TALK
        if self._only_talk and self._is_old(self._loudness.rose):
            del self._frames[: -in_frames(timing.KEPT_OF_TALK)]
        return None

    def _if_whole(self, utterance: Utterance, found: Selection) -> Evidence | None:
        """Its evidence, if it has all the digits. Either way it shows the caller's pace."""
        plain = not self._loudness.over_talk and len(found.rest) <= FEWEST_PHONES
        if found.digits and plain and self._quiet >= PAUSE:
            self._digits.correct(len(found.digits))
        number = self.last.voice.number if self.last.voice else Utterance.number
        part, heard = number(utterance, self._ask.length, quick=True)
        whole = heard.complete and heard.confidence > SURE_ENOUGH
        return self._engines.analyse(part, self._ask, heard) if whole else None

    def _answer(self, utterance: Utterance) -> Evidence:
        return self._take(self._engines.analyse(utterance, self._ask, caller=self.last.voice))

    def _take(self, evidence: Evidence) -> Evidence:
        readings = evidence.recognition.readings
        is_pin = readings and self._ask.length and not self._ask.digits
        self.last = replace(
            self.last,
            pace=self._digits.pace,
            peak=self._loudness.peak if readings else self.last.peak,
            pin=readings[0].digits if is_pin else "",
            voice=self._voice_in(evidence) if readings else self.last.voice,
        )
        return evidence

    def _voice_in(self, evidence: Evidence) -> CallerVoice:
        """If the answer has not been measured, that is left until it is needed."""
        engines, stats = self._engines, evidence.stats
        if self._ask.voice:
            return CallerVoice(engines.verifier, lambda: stats)
        audio, language, length = np.concatenate(self._frames), self._language, self._ask.length

        def measured() -> SpeakerStats:
            part, _ = engines.utterance(audio, language).number(length)
            return engines.verifier.measure(part.audio)

        return CallerVoice(engines.verifier, measured)

    def _idle(self, utterance: Utterance, found: Selection) -> Seconds | None:
        """Since the last phone of the caller's number, if they have begun one."""
        if not found.number:
            return None
        last = utterance.timeline.frame(found.number[-1].last)
        return duration(utterance.audio) - last * FRAME_TIME

    def _is_near(self, audio: Audio) -> bool:
        """Whether it is as loud as a caller, and began after the question did."""
        if self._onset <= in_frames(timing.ALREADY_TALKING):
            return False
        if self.last.peak is None:
            return speech_level(audio) > _NEAR_THE_PHONE
        return self._loudness.peak > self.last.peak - SAME_VOICE

    def _is_caller(self, utterance: Utterance) -> bool:
        """Whether it is nothing but number words, or ends in the voice of the last answer."""
        if self.last.voice is None or all(spot.word for spot in utterance.spots):
            return True
        return self.last.voice.may_be_in(utterance.audio[-round(timing.BARGE_IN_HEARD * RATE) :])

    def _is_old(self, moment: int) -> bool:
        return self._now - moment > in_frames(timing.KEPT_OF_TALK)

    def _is_speech(self, utterance: Utterance) -> bool:
        return len(best_phones(utterance.posteriors)) >= FEWEST_PHONES - (self._ask.length is None)

    def _utterance(self) -> Utterance:
        self._schedule.note_check(self._now)
        return self._engines.utterance(np.concatenate(self._frames), self._language)
