"""One of Portero's own recordings, against the account as it was then."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.auth.cohort import CohortSample
from portero.auth.conversation import Handover
from portero.auth.evidence import Engines
from portero.auth.services import Services
from portero.codecs.audio import Audio, frames, from_pcm, silence
from portero.codecs.channel import Channel
from portero.config.settings import Settings
from portero.dialogs.actions import Prompt, digits_in
from portero.engines.speaker.threshold import Normalisation
from portero.ivr.call import CallResult, run_call
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.ivr.prompts import joined
from portero.ivr.turns import AudioTurns
from portero.replay.recording import Recording


class Playback:
    """The line and its prompts. Each question is given the audio that answered it then.

    If the dialogue takes another turn than it did, the recording has no answer, and hangs up.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._frames = frames(from_pcm(recording.pcm))
        self._presses: dict[int, list[Key | Hold]] = defaultdict(list)
        for press in recording.presses:
            held = Hold.ON if press.way == "hold" else Hold.OFF
            self._presses[press.frame].append(
                held if press.way in ("hold", "resume") else Key(press.key, press.way)
            )
        self._cue = self._at = 0
        self._stop = recording.cues[0].frame if recording.cues else 0
        self.diverged = False
        """Whether the dialogue has gone another way than in the call."""

    def draw(self, _: str) -> str:
        """The digits of the next question that had any."""
        for cue in self._recording.cues[self._cue :]:
            if digits := digits_in(cue.prompts):
                return digits
        return ""

    def render(self, prompts: Iterable[Prompt]) -> Audio:
        cues = self._recording.cues[self._cue : self._cue + 2]
        self.diverged |= not cues or cues[0].prompts != tuple(prompts)
        if self.diverged:
            return silence(0)
        self._cue += 1
        self._at, self._stop = cues[0].frame, cues[1].frame if cues[1:] else len(self._frames)
        return joined(from_pcm(self._recording.prompts["/".join(each)]) for each in cues[0].prompts)

    def receive(self) -> Audio | Key | Hold:
        if self.diverged:
            raise HungUp
        if self._at <= self._stop and self._presses.get(self._at):
            return self._presses[self._at].pop(0)
        self._at += 1
        if self._at <= self._stop:
            return np.asarray(self._frames[self._at - 1])
        if self._stop == len(self._frames):
            raise HungUp
        return silence(0.02)

    def play(self, audio: Audio) -> None:
        pass

    def stop_playback(self) -> None:
        pass

    def transfer(self, handover: Handover) -> bool:
        later = (prompt for cue in self._recording.cues[self._cue :] for prompt in cue.prompts)
        return all(prompt.id != "transfer_failed" for prompt in later)


def settings_of(recording: Recording) -> Settings:
    return Settings(
        dialogue=recording.dialogue,
        # The recording has the thresholds themselves, and the file may be gone.
        decision=recording.decision.model_copy(update={"calibration": None}),
        channel=recording.channel,
        route=recording.route,
    )


def replay(recording: Recording, settings: Settings, engines: Engines) -> tuple[CallResult, bool]:
    """The call, and whether it went another way than it did."""
    repository = AccountRepository(Vault.in_memory(), lambda: recording.started)
    repository.copy_in(recording.accounts)
    recorded = {key: Normalisation.load(n) for key, n in (recording.normalisations or {}).items()}
    members = CohortSample(engines.verifier.site({}, recorded), recording.names, set())
    services = Services(settings, repository, engines.verifier, members)
    playback = Playback(recording)
    turns = AudioTurns(playback, engines, playback.render, Channel.of(settings.channel))
    return run_call(services, recording.info, turns, playback.draw), playback.diverged
