"""Taking turns on a line: prompts go out, and keys, speech or silence come back as answers."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from portero.auth.conversation import Answer, Handover
from portero.auth.evidence import Engines
from portero.codecs.audio import FRAME_TIME, Audio, Decibels, Seconds, levels, silence
from portero.codecs.channel import Channel
from portero.codecs.tones import ToneDetector
from portero.dialogs.actions import Ask, Prompt
from portero.dialogs.events import Keyed, Signal
from portero.engines.vad import EnergyVad, level
from portero.ivr.keypad import Keypad
from portero.ivr.lines.line import Hold, HungUp, Key, Line
from portero.ivr.timing import (
    AFTER_BARGE_IN,
    BETWEEN_KEYS,
    LONGEST_CALL,
    LONGEST_NOISE,
    NO_INPUT,
    PLAY_OUT,
    TRAILING_HASH,
)
from portero.ivr.trailing import LastAnswer
from portero.ivr.turn_detector import TurnDetector
from portero.languages.language import Language

_SILENT = silence(FRAME_TIME)

Render = Callable[[Sequence[Prompt]], Audio]


class Turns(Protocol):
    @property
    def now(self) -> Seconds: ...
    def say(self, prompts: Sequence[Prompt]) -> None: ...
    def prompt(self, ask: Ask) -> None:
        """Start the question, and return at once."""

    def listen(self, ask: Ask, language: Language) -> Answer: ...
    def wait(self, seconds: Seconds) -> None: ...
    def transfer(self, handover: Handover) -> bool: ...


def is_whole(keys: str, ask: Ask) -> bool:
    return len(keys) >= ask.keys or keys.endswith(("#", "*"))


def entry(keys: str) -> Keyed | Signal:
    return Signal.RESTART if keys.endswith("*") else Keyed(keys.removesuffix("#"))


class AudioTurns:
    now: Seconds = 0

    def __init__(self, line: Line, engines: Engines, render: Render, channel: Channel) -> None:
        self._line, self._engines, self._render = line, engines, render
        self._channel = channel.live()
        self._vad, self._tones, self._keypad = EnergyVad(), ToneDetector(), Keypad()
        self._playing: deque[Decibels] = deque()
        self._frames = 0
        self._last = LastAnswer()
        self._stopped_at: Seconds = -AFTER_BARGE_IN
        self._hash_may_trail: Seconds = 0

    def say(self, prompts: Sequence[Prompt]) -> None:
        self._play(prompts)
        self.wait(len(self._playing) * FRAME_TIME + PLAY_OUT)

    def wait(self, seconds: Seconds) -> None:
        until = self.now + seconds
        while self.now < until:
            self._next()

    def transfer(self, handover: Handover) -> bool:
        return self._line.transfer(handover)

    def prompt(self, ask: Ask) -> None:
        self._play(ask.prompts)

    def listen(self, ask: Ask, language: Language) -> Answer:
        detector = TurnDetector(ask, self._engines, language, self._last) if ask.speech else None
        since, pressed, self._last = self.now, "", replace(self._last, pin="")
        while self.now < since + NO_INPUT + (LONGEST_NOISE if detector and detector.busy else 0):
            match self._next():
                case Key("#") if self.now < self._hash_may_trail:
                    self._hash_may_trail = 0
                case Key(key):
                    pressed = key
                case Hold.ON:
                    return self._hold()
                case (frame, loudness, voiced) if detector:
                    if answer := detector.hear(frame, loudness, voiced, bool(self._playing)):
                        self._stop_playback()
                        self._last = detector.last
                        return answer
                    if self._playing and detector.interrupts():
                        self._stop_playback()
            if pressed and (ask.barge_in or not self._playing):
                return self._keys(pressed, ask)
            if self._playing:
                since = self.now
        return Signal.SILENCE

    def _keys(self, keys: str, ask: Ask) -> Keyed | Signal:
        self._stop_playback()
        since = self.now
        while not is_whole(keys, ask) and self.now < since + BETWEEN_KEYS:
            match self._next():
                case Key(key):
                    keys, since = keys + key, self.now
                case Hold.ON:
                    return self._hold()
        self._hash_may_trail = self.now + TRAILING_HASH if len(keys) > 1 and keys.isdecimal() else 0
        return entry(keys)

    def _hold(self) -> Signal:
        self._stop_playback()
        while self._next() is not Hold.OFF:
            pass
        return Signal.RESTART

    def _next(self) -> Key | Hold | tuple[Audio, Decibels, bool] | None:
        """A key, a hold, or a frame with its level and whether the caller is speaking in it."""
        received = self._line.receive()
        if isinstance(received, Hold):
            return received
        if isinstance(received, Key):
            return received if self._keypad.is_new(received, self.now) else None
        self._frames += 1
        self.now = self._frames * FRAME_TIME
        if self.now > LONGEST_CALL:
            raise HungUp
        played = self._playing.popleft() if self._playing else -100
        tone = self._tones(received)
        frame = self._channel(_SILENT if self._tones.sounding else received)
        loudness = level(frame)
        voiced = self._vad(loudness, played)
        if tone and self._keypad.is_new(key := Key(tone, "tone"), self.now):
            return key
        return _SILENT if self._vad.may_be_echo else frame, loudness, voiced

    def _play(self, prompts: Sequence[Prompt]) -> None:
        self._stop_playback()  # of a question that a fault has overtaken
        audio = self._render(prompts)
        if self.now - self._stopped_at < AFTER_BARGE_IN:
            audio = np.concatenate([silence(AFTER_BARGE_IN), audio])
        self._line.play(audio)
        self._playing.extend(levels(audio).tolist())

    def _stop_playback(self) -> None:
        if self._playing:
            self._playing.clear()
            self._stopped_at = self.now
            self._line.stop_playback()
