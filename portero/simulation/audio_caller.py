"""A scripted caller on a line with sound: it listens for the prompts, then speaks or presses."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from portero.auth.conversation import Handover
from portero.codecs.audio import FRAME, Audio, frames, silence
from portero.codecs.files import read
from portero.dialogs.actions import Prompt
from portero.engines.vad import level
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.replay.spotter import Spotter
from portero.simulation.caller import ScriptedCaller
from portero.simulation.script import Step
from portero.simulation.voices import Splicer

# In frames of 20 ms.
_PROMPT_OVER = 30
_INTERRUPT_AFTER = 60
_GAP = 14
_BETWEEN_KEYS = 12
_PATIENCE = 3000
_AUDIBLE = -50
_SILENT = silence(0.02)
_NO_QUESTION = ("goodbye", "apology", "transfer_failed")


class AudioCaller:
    def __init__(self, caller: ScriptedCaller, spotter: Spotter, splicer: Splicer) -> None:
        self._caller, self._spotter, self._splicer = caller, spotter, splicer
        self._heard: list[Audio] = []
        self._quiet = 0
        self._interrupted = False
        self._script = self._converse()
        self.delays: list[int] = []
        """The frames from the end of each thing said to the start of the reply."""

    def __call__(self, frame: Audio) -> Audio | Key | None:
        """What the caller does after this frame, if anything. Raises `HungUp` to hang up."""
        self._quiet = self._quiet + 1 if level(frame) < _AUDIBLE else 0
        if self._heard or not self._quiet:
            self._heard.append(frame)
        try:
            return next(self._script)
        except StopIteration:
            raise HungUp from None

    def finish(self) -> None:
        if self._heard:
            self._listen()

    def _converse(self) -> Iterator[Audio | Key | None]:
        while True:
            interrupting = self._caller.interrupts_next
            while not self._heard or self._quiet < _PROMPT_OVER:
                due = interrupting and len(self._heard) >= _INTERRUPT_AFTER
                if due and (interrupting := self._can_interrupt()):
                    break
                if self._quiet > _PATIENCE:
                    return
                yield None
            cut_short = self._quiet < _PROMPT_OVER
            if not self._listen(cut_short=cut_short):
                continue
            if (step := self._caller.answer()) is None:
                return
            if step.press:
                for index, key in enumerate(step.press):
                    yield from [None] * (_BETWEEN_KEYS if index else 0)
                    yield Key(key)
            elif not step.silence:
                speech = self._speech(step)
                yield speech
                yield from [None] * (len(speech) // FRAME - 1)
            yield from self._await_reply(
                spoke=not step.press and not step.silence, cut_short=cut_short
            )

    def _can_interrupt(self) -> bool:
        return not any(prompt.id == "consent" for prompt in self._spot(cut_short=True))

    def _spot(self, *, cut_short: bool) -> list[Prompt]:
        audio = np.concatenate([_SILENT] * 4 + self._heard)
        spots = self._spotter(audio)
        begun = (
            self._spotter.beginning(audio[spots[-1].stop if spots else 0 :]) if cut_short else []
        )
        return [spot.prompt for spot in spots] + begun

    def _speech(self, step: Step) -> Audio:
        if step.play:
            return read(step.play, longest=60)
        return self._splicer(str(step.say), str(step.voice), step.manner)

    def _await_reply(self, *, spoke: bool, cut_short: bool) -> Iterator[None]:
        while cut_short and self._quiet < _GAP:  # the rest of the prompt that was cut off
            yield None
        self._heard, waited = [] if cut_short else self._heard, 0
        while not self._heard and waited < _PATIENCE:
            waited += 1
            yield None
        if spoke:
            self.delays.append(waited)

    def _listen(self, *, cut_short: bool = False) -> bool:
        """Whether it has heard a question."""
        prompts, self._heard = self._spot(cut_short=cut_short), []
        if self._interrupted and not prompts:
            return False  # a slow server has gone on with the prompt that was cut short
        self._interrupted = cut_short
        self._caller.hear(prompts)
        return not any(prompt.id in _NO_QUESTION for prompt in prompts)


class ScriptLine:
    """A line with a scripted caller at its other end, that runs as fast as it is read."""

    def __init__(self, audio_caller: AudioCaller, *, transfers: bool) -> None:
        self._audio_caller, self._transfers = audio_caller, transfers
        self._to_caller: deque[Audio] = deque()
        self._from_caller: deque[Audio] = deque()
        self._key: Key | None = None

    def receive(self) -> Audio | Key | Hold:
        if key := self._key:
            self._key = None
            return key
        act = self._audio_caller(self._to_caller.popleft() if self._to_caller else _SILENT)
        if isinstance(act, Key):
            self._key = act
        elif act is not None:
            self._from_caller.extend(frames(np.pad(act, (0, FRAME))))
        return self._from_caller.popleft() if self._from_caller else _SILENT

    def play(self, audio: Audio) -> None:
        self._to_caller.extend(frames(audio))

    def stop_playback(self) -> None:
        self._to_caller.clear()

    def transfer(self, handover: Handover) -> bool:
        return self._transfers
