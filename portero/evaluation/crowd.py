"""Many callers at once, each making one verification after another over SIP."""

import random
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from portero.codecs.audio import FRAME, FRAME_TIME, Seconds, frames
from portero.config.errors import Refusal
from portero.dialogs.actions import Prompt
from portero.evaluation.metronome import Metronome
from portero.evaluation.phone import Phone
from portero.ivr.line import HungUp, Key
from portero.ivr.prompts import DIGITS, Prompts
from portero.ivr.scripts.actor import Actor, Notes
from portero.ivr.scripts.audio import AudioStage
from portero.ivr.scripts.handset import Handset
from portero.ivr.scripts.script import Script, ScriptedCall
from portero.ivr.spotter import Spotter

PIN = "402871"
SCRIPT = Script.model_validate(
    {
        "accounts": [{"number": "1", "pin": PIN}],
        "calls": [{"steps": ["repeat"], "outcome": "granted"}],
    }
)
_HEARD = "ask_account ask_pin repeat repeat_more granted denied goodbye"
_AGAIN = ("no_input", "no_number", "wrong_length", "wrong_digits")
RIGHT, BUSY = "right", "turned away as busy"
_ATTENTION: Seconds = 0.1  # how often a caller listens to what has come
_ONE_AT_A_TIME = threading.Lock()  # or listeners would crowd the metronome out of the interpreter


class Timings(NamedTuple):
    gaps: list[Seconds]
    """Between the packets that came."""
    delays: list[Seconds]
    """From the end of each thing said to the start of the reply."""


def spotter_of(prompts: Prompts) -> Spotter:
    """Of the few prompts that a verification needs, since each one costs the callers time."""
    return Spotter(prompts, [Prompt("en", name) for name in (*_HEARD.split(), *_AGAIN, *DIGITS)])


def converse(phone: Phone, handset: Handset, metronome: Metronome) -> Timings:
    """In real time, until either end hangs up."""
    start, arrivals, lags = time.time(), list[float](), list[Seconds]()
    with metronome.mouth(phone) as mouth, suppress(HungUp):
        while time.time() < (arrivals[-1] if arrivals else start) + 10:
            with _ONE_AT_A_TIME:
                for arrival, frame in phone.listen():
                    arrivals.append(arrival)
                    if isinstance(act := handset(frame), Key):
                        phone.press(act.key)
                    elif act is not None:
                        mouth.extend(frames(np.pad(act, (0, FRAME))))
                        lags.append(time.time() - arrival)
            time.sleep(_ATTENTION)
    handset.finish()
    delays = [count * FRAME_TIME - lag for count, lag in zip(handset.delays, lags, strict=False)]
    return Timings(np.diff(arrivals).tolist(), delays)


def verification(account: int, owner: bool) -> ScriptedCall:
    steps = [{"press": "1", "interrupt": True}, {"press": f"{account}#"}, {"say": PIN}, "repeat"]
    return ScriptedCall.model_validate(
        {
            "voice": "alto" if owner else "soprano",
            "steps": steps,
            "patient": True,
            "outcome": "granted",
        }
    )


class Crowd:
    def __init__(self, stage: AudioStage, address: str, metronome: Metronome) -> None:
        self._splicer, self._spotter = stage.splicer, spotter_of(stage.booth.prompts)
        self._address, self._metronome, self._lock = address, metronome, threading.Lock()
        self.talking = set[Phone]()
        self.outcomes = Counter[str]()
        self.asked_again = 0
        self.delays: list[Seconds] = []
        self.gaps = Counter[int]()
        """By whole milliseconds."""

    def keep_calling(self, account: int, start: float, stop: float) -> None:
        """Nine times in ten as the owner, and otherwise with the PIN and another voice."""
        time.sleep(max(start - time.monotonic(), 0))
        rng = random.Random(account)
        while time.monotonic() < stop:
            with closing(Phone(self._address, caller=f"bench{account}")) as phone:
                try:
                    answered = phone.invite() == 200
                    outcome = self._verify(phone, account, rng.random() < 0.9) if answered else BUSY
                except Refusal:
                    outcome = "not answered"
            with self._lock:
                self.outcomes[outcome] += 1
            if outcome == BUSY:
                time.sleep(2)

    def _verify(self, phone: Phone, account: int, owner: bool) -> str:
        actor = Actor(verification(account, owner), Notes(), lambda _: None)
        handset = Handset(actor, self._spotter, self._splicer)
        self.talking.add(phone)
        gaps, delays = converse(phone, handset, self._metronome)
        self.talking.remove(phone)
        with self._lock:
            self.gaps.update(round(1000 * gap) for gap in gaps)
            self.asked_again += sum(name in _AGAIN for name in actor.all_heard)
            self.delays += delays
        right, wrong = ("granted", "denied") if owner else ("denied", "granted")
        if wrong in actor.all_heard:
            return f"wrongly {wrong}"
        return RIGHT if right in actor.all_heard else "no verdict"
