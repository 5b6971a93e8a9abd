"""Many callers at once, each making one verification after another."""

import random
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

import numpy as np

from portero.codecs.audio import FRAME, FRAME_TIME, Seconds, frames
from portero.dialogs.actions import DIGIT_PROMPTS, Prompt
from portero.errors import PorteroError
from portero.ivr.lines.line import HungUp, Key
from portero.ivr.prompts import Prompts
from portero.replay.spotter import Spotter
from portero.simulation.audio import AudioRunner
from portero.simulation.audio_caller import AudioCaller
from portero.simulation.caller import ScriptContext, ScriptedCaller
from portero.simulation.load.phone import Phone
from portero.simulation.load.rtp_pacer import Handset, RtpPacer
from portero.simulation.load.stream_phones import PHONES
from portero.simulation.load.temporary_site import TemporaryServer
from portero.simulation.script import Script, ScriptedCall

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
_ONE_AT_A_TIME = threading.Lock()  # or listeners would keep the pacer out of the interpreter


class Timings(NamedTuple):
    gaps: list[Seconds]
    """Between the packets that came."""
    delays: list[Seconds]
    """From the end of each thing said to the start of the reply."""


def spotter_of(prompts: Prompts) -> Spotter:
    """Of the few prompts that a verification needs, since each one costs the callers time."""
    return Spotter(
        prompts,
        [Prompt("en", name) for name in (*_HEARD.split(), *_AGAIN, *DIGIT_PROMPTS.values())],
    )


def converse(phone: Handset, audio_caller: AudioCaller, pacer: RtpPacer) -> Timings:
    """In real time, until either end hangs up."""
    start, arrivals, lags = time.time(), list[float](), list[Seconds]()
    with pacer.send_queue(phone) as send_queue, suppress(HungUp):
        while time.time() < (arrivals[-1] if arrivals else start) + 10:
            with _ONE_AT_A_TIME:
                for arrival, frame in phone.listen():
                    arrivals.append(arrival)
                    if isinstance(act := audio_caller(frame), Key):
                        phone.press(act.key)
                    elif act is not None:
                        send_queue.extend(frames(np.pad(act, (0, FRAME))))
                        lags.append(time.time() - arrival)
            time.sleep(_ATTENTION)
    audio_caller.finish()
    delays = [
        count * FRAME_TIME - lag for count, lag in zip(audio_caller.delays, lags, strict=False)
    ]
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


def dial(server: TemporaryServer, line: str, caller: str) -> Handset | None:
    """The menu, in English. None if SIP says that it is busy."""
    if line != "sip":
        with closing(server.connect()) as connection:
            menu = {"purpose": "menu", "language": "en", "caller": caller}
            conversation = server.post(connection, "/conversations", menu)["id"]
        return PHONES[line](server.settings.lines, conversation)
    with ExitStack() as stack:
        phone = stack.enter_context(closing(Phone(server.settings.sip.listen, caller=caller)))
        if phone.invite() != 200:
            return None
        stack.pop_all()
        return phone


class LoadGenerator:
    def __init__(self, runner: AudioRunner, server: TemporaryServer, pacer: RtpPacer) -> None:
        self._splicer, self._spotter = runner.splicer, spotter_of(runner.media.prompts)
        self._server, self._pacer, self._lock = server, pacer, threading.Lock()
        self.talking = set[Handset]()
        self.outcomes = Counter[str]()
        self.asked_again = 0
        self.delays: list[Seconds] = []
        self.gaps = Counter[int]()
        """By whole milliseconds."""

    def keep_calling(self, line: str, account: int, start: float, stop: float) -> None:
        """Nine times in ten as the owner, and otherwise with the PIN and another voice."""
        time.sleep(max(start - time.monotonic(), 0))
        rng = random.Random(account)
        while time.monotonic() < stop:
            try:
                outcome = BUSY
                if phone := dial(self._server, line, f"bench{account}"):
                    with closing(phone):
                        outcome = self._verify(phone, account, rng.random() < 0.9)
            except (PorteroError, OSError) as error:
                outcome = f"not answered: {error}"
            with self._lock:
                self.outcomes[outcome] += 1
            if outcome == BUSY:
                time.sleep(2)

    def _verify(self, phone: Handset, account: int, owner: bool) -> str:
        caller = ScriptedCaller(verification(account, owner), ScriptContext(), lambda _: None)
        audio_caller = AudioCaller(caller, self._spotter, self._splicer)
        self.talking.add(phone)
        gaps, delays = converse(phone, audio_caller, self._pacer)
        self.talking.remove(phone)
        with self._lock:
            self.gaps.update(round(1000 * gap) for gap in gaps)
            self.asked_again += sum(name in _AGAIN for name in caller.all_heard)
            self.delays += delays
        if not caller.all_heard:  # a line over TCP says that it is busy by hanging up
            return BUSY
        right, wrong = ("granted", "denied") if owner else ("denied", "granted")
        if wrong in caller.all_heard:
            return f"wrongly {wrong}"
        return RIGHT if right in caller.all_heard else "no verdict"
