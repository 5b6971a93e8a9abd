"""A call that something else recorded, against a copy of the accounts as they are now.

Nothing is played, and nothing times out: the dialogue takes the caller's answers in their order.
"""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from portero.accounts.overlay import Overlay
from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.auth.conversation import Answer, Handover
from portero.auth.evidence import Engines, Evidence
from portero.auth.services import Services
from portero.codecs.audio import FRAME, FRAME_TIME, RATE, Audio, duration, frames, levels, silence
from portero.codecs.channel import Channel
from portero.config.settings import Settings
from portero.dialogs.actions import Ask, Prompt
from portero.dialogs.events import Signal
from portero.dialogs.state import RANDOM_DIGITS
from portero.engines.recognition.recogniser import Reading
from portero.engines.vad import EnergyVad
from portero.ivr.call import CallResult, run_call
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.ivr.prompts import Prompts, prompt_ids
from portero.ivr.turns import AudioTurns
from portero.languages.language import Language
from portero.replay.recorded_call import RecordedCall
from portero.replay.spotter import Spot, Spotter

_RUN_OUT = 5  # seconds of silence after the recording, in which its last turn can end
_UNKNOWN = ""  # random digits that the recording lacks: the caller's are taken to be right
_STRETCH = 40 * RATE  # samples searched for prompts at a time


class _RecordedLine:
    def __init__(self, recorded: RecordedCall) -> None:
        last_key = max((time for time, _ in recorded.keys), default=0)
        run_out = silence(_RUN_OUT + max(last_key - duration(recorded.caller), 0))
        self._frames = deque[Audio](frames(np.concatenate([recorded.caller, run_out])))
        self._keys, self._now = deque(recorded.keys), 0.0

    def receive(self) -> Audio | Key | Hold:
        if self._keys and self._keys[0][0] <= self._now:
            return self._keys.popleft()[1]
        if not self._frames:
            raise HungUp
        self._now += FRAME_TIME
        return self._frames.popleft()

    def play(self, audio: Audio) -> None:
        pass

    def stop_playback(self) -> None:
        pass

    def transfer(self, handover: Handover) -> bool:
        return True


class _RecordedTurns(AudioTurns):
    def say(self, prompts: Sequence[Prompt]) -> None:
        pass

    def listen(self, ask: Ask, language: Language) -> Answer:
        while (answer := super().listen(ask, language)) is Signal.SILENCE:
            pass
        if ask.digits == _UNKNOWN and isinstance(answer, Evidence) and answer.recognition.readings:
            readings = (*answer.recognition.readings, Reading(_UNKNOWN, 0))
            return replace(answer, recognition=replace(answer.recognition, readings=readings))
        return answer


def replay(
    recorded: RecordedCall,
    settings: Settings,
    repository: AccountRepository,
    engines: Engines,
    account: str = "",
) -> tuple[CallResult, bool]:
    """The call, and whether the prompted digits were heard in the recording."""
    code = settings.route_for(recorded.info.dialled).language
    codes = [code] if code else settings.dialogue.languages
    spotter = Spotter(
        Prompts(settings.dialogue, codes),
        itertools.starmap(Prompt, itertools.product(codes, prompt_ids(settings.dialogue))),
    )
    spots = _spots(spotter, recorded.other if recorded.other.any() else recorded.caller)
    drawn = deque(_prompted(spots))

    copy = AccountRepository(
        Vault(Overlay(repository.vault.store), repository.vault.keyring), repository.clock
    )
    quiet = settings.model_copy(update={"recordings": Settings().recordings, "webhook": None})
    services = Services(quiet, copy, engines.verifier)
    line = _RecordedLine(replace(recorded, caller=_without_prompts(recorded, spots)))
    turns = _RecordedTurns(line, engines, lambda _: silence(0), Channel.of(settings.channel))
    info = (
        replace(recorded.info, account=account, purpose="verify", language=codes[0])
        if account
        else recorded.info
    )
    digits_known = bool(drawn)
    return run_call(
        services, info, turns, lambda _: drawn.popleft() if drawn else _UNKNOWN
    ), digits_known


def _spots(spotter: Spotter, audio: Audio) -> list[Spot]:
    spots: list[Spot] = []
    for start in range(0, len(audio), _STRETCH * 3 // 4):
        found = (
            Spot(s.start + start, s.stop + start, s.prompt)
            for s in spotter(audio[start : start + _STRETCH])
        )
        spots += [each for each in found if not spots or each.start > spots[-1].stop - 4 * FRAME]
    return spots


def _prompted(spots: Sequence[Spot]) -> list[str]:
    """Each set of random digits, once, however often it was asked for."""
    text = "".join(spot.prompt.digit or " " for spot in spots)
    runs = (run for run in text.split() if len(run) == RANDOM_DIGITS)
    return [digits for digits, _ in itertools.groupby(runs)]


def _without_prompts(recorded: RecordedCall, spots: Sequence[Spot]) -> Audio:
    caller = recorded.caller.copy()
    if not recorded.other.any():
        for spot in spots:
            caller[spot.start : spot.stop] = 0
        return caller
    vad = EnergyVad()
    for frame, heard, played in zip(
        frames(caller), levels(caller), levels(recorded.other), strict=False
    ):
        vad(float(heard), float(played))
        if vad.may_be_echo:
            frame[:] = 0
    return caller
