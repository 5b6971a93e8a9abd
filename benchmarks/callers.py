"""Callers with a television behind them, and callers who say more than the number.

python -m benchmarks.callers CORPUS
"""

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.recognition import held_out_talk, portero, sets
from portero.auth.conversation import Answer, Handover
from portero.auth.evidence import Engines, Evidence
from portero.codecs.audio import (
    FRAME_TIME,
    RATE,
    Audio,
    Decibels,
    at_level,
    duration,
    frames,
    silence,
    trimmed,
)
from portero.codecs.channel import Channel
from portero.config.settings import DecisionSettings, DialogueSettings
from portero.dialogs.actions import Ask, Expect, Prompt
from portero.dialogs.events import Signal
from portero.evaluation.conditions import babble
from portero.evaluation.rates import digit_errors
from portero.ivr.prompts import Prompts
from portero.ivr.turns import AudioTurns
from portero.languages.language import language
from portero.simulation.voices import Splicer
from training import kept
from training.callers import BLENDS
from training.kokoro import Kokoro
from training.prompts import pronounced

_LEVEL: Decibels = -24
# A correction, a hesitation, words before the number, and words after it.
_WORDS = {
    "en": ("no, sorry,", "um,", "hi, I believe it's,", "thank you."),
    "es": ("no, perdón,", "em,", "buenas, creo que es,", "gracias."),
    "fr": ("non, pardon,", "euh,", "bonsoir, je crois que c'est,", "merci."),
    "ca": ("no, perdó,", "em,", "bon dia, crec que és,", "gràcies."),
    "gl": ("non, perdón,", "em,", "bo día, creo que é,", "grazas."),
    "eu": ("ez, barkatu,", "em,", "egun on, uste dut,", "eskerrik asko."),
}


class PlayedLine:
    def __init__(self, said: Audio) -> None:
        self._said, self.cut_off = deque[Audio](frames(said)), False

    def receive(self) -> Audio:
        return self._said.popleft() if self._said else silence(FRAME_TIME)

    def play(self, audio: Audio) -> None:
        pass

    def stop_playback(self) -> None:
        self.cut_off = True

    def transfer(self, handover: Handover) -> bool:
        return False


def answer_to(turns: AudioTurns, ask: Ask) -> str | Answer:
    turns.prompt(ask)
    answer = turns.listen(ask, language(ask.prompts[0].language))
    readings = answer.recognition.readings if isinstance(answer, Evidence) else ()
    return readings[0].digits if readings else answer


def ask_pin(code: str, length: int) -> Ask:
    return Ask((Prompt(code, "ask_pin"),), speech=Expect.NUMBER, length=length)


def _with_reader(audio: Audio, talk: Sequence[Audio], down: Decibels, rng: Generator) -> Audio:
    return audio + at_level(babble(talk, len(audio), rng, voices=1), _LEVEL - down)


def television(root: Path, engines: Engines, prompts: Prompts) -> None:
    talk, hear, rng = held_out_talk(root), portero(engines.recogniser), np.random.default_rng(0)
    spoken = [each for name, some in sets(root).items() if "AN4" in name for each in some]
    print("| Down | Digits | Wrong | Calls | Right | Cut off | Median wait | Within 1 s |")
    for down in (15, 10):
        wrong, right, cut_off, waits = 0, 0, 0, []
        for each in spoken:
            audio = _with_reader(np.pad(at_level(each.audio(), _LEVEL), RATE), talk, down, rng)
            wrong += digit_errors(each.digits, hear(audio, "en", len(each.digits)))
        for each in [each for each in spoken if len(each.digits) >= 4][::2]:
            said = np.concatenate([silence(2.3), at_level(trimmed(each.audio(), 25), _LEVEL)])
            line = PlayedLine(_with_reader(np.pad(said, (0, 20 * RATE)), talk, down, rng))
            turns = AudioTurns(line, engines, prompts.render, Channel())
            right += answer_to(turns, ask_pin("en", len(each.digits))) == each.digits
            cut_off += line.cut_off
            waits.append(turns.now - duration(said))
        digits = sum(len(each.digits) for each in spoken)
        print(
            f"| {down} dB | {digits} | {wrong / digits:.1%} | {len(waits)} | {right} | {cut_off} |"
            f" {np.median(waits):.2f} s | {sum(wait <= 1 for wait in waits)} |",
            flush=True,
        )


def _other_words() -> dict[tuple[str, str], list[Audio]]:
    kokoro = Kokoro()
    return {
        (code, voice): kokoro.say([pronounced(each, code) for each in words], BLENDS[voice], 0.9)
        for code, words in _WORDS.items()
        for voice in ("alto", "tenor")
    }


def _manners(
    code: str, voice: str, words: list[Audio], rng: Generator
) -> Iterator[tuple[str, str, Audio]]:
    """What the caller does, their PIN, and the audio."""
    splicer = Splicer(language(code), Path(), int(rng.integers(1000)))
    sorry, um, before, after = (at_level(trimmed(each), -22) for each in words)
    pin = "".join(map(str, rng.integers(10, size=6)))
    at = int(rng.integers(2, 6))
    slip = str((int(pin[at]) + rng.integers(1, 10)) % 10)
    manners: dict[str, list[str | Audio]] = {
        "Corrects a slip at once": [pin[:at] + slip, sorry, pin],
        "Corrects a whole PIN": [pin[:at] + slip + pin[at + 1 :], sorry, pin],
        "Starts again": [pin[:at], pin],
        "Says it twice": [pin, pin],
        "Hesitates": [pin[:at], um, pin[at:]],
        "Words before": [before, pin],
        "Words after": [pin, after],
    }
    for manner, parts in manners.items():
        audios = (splicer(part, voice) if isinstance(part, str) else part for part in parts)
        pieces = [piece for each in audios for piece in (each, silence(rng.uniform(0.15, 0.8)))]
        yield manner, pin, np.concatenate(pieces)


def _in_a_call(engines: Engines, prompts: Prompts, code: str, audio: Audio) -> str | Answer:
    """The PIN that the attempt is left with, once the random digits have been played."""
    line = PlayedLine(np.concatenate([silence(2.5), audio]))
    turns = AudioTurns(line, engines, prompts.render, Channel())
    pin = answer_to(turns, ask_pin(code, 6))
    if not isinstance(pin, str) or len(pin) != 6:
        return pin
    asked = tuple(Prompt(code, name) for name in ("repeat", *(f"digit_{d}" for d in "93516")))
    after = answer_to(
        turns,
        Ask(
            asked, speech=Expect.NUMBER, length=5, digits="93516", barge_in=False, correctable=True
        ),
    )
    if after is Signal.CORRECTED:
        return after
    return pin if after is Signal.SILENCE else pin + " and more"


def manners(engines: Engines, prompts: Prompts) -> None:
    rng, counts = np.random.default_rng(0), defaultdict[str, Counter[str]](Counter)
    for (code, voice), words in kept("other-words", _other_words).items():
        for manner, pin, audio in _manners(code, voice, words, rng):
            evidence = engines.analyse(engines.utterance(audio, language(code)), ask_pin(code, 6))
            in_file = next((each.digits for each in evidence.recognition.readings), "")
            for way, heard in (
                ("file", in_file),
                ("call", _in_a_call(engines, prompts, code, audio)),
            ):
                digits, _, more = (heard if isinstance(heard, str) else "").partition(" ")
                outcome = "right" if digits == pin else "wrong" if len(digits) == 6 else "again"
                counts[manner].update([f"{way} {outcome}", *["spilt"] * bool(more)])
    columns = [f"{way} {end}" for way in ("file", "call") for end in ("right", "again", "wrong")]
    print("\n| The caller |", *(f"{column} |" for column in [*columns, "spilt"]))
    for manner, count in counts.items():
        print(f"| {manner} |", *(f"{count[column]} |" for column in [*columns, "spilt"]))


def main(root: Path) -> None:
    engines = Engines.load(DecisionSettings(), neural=False)
    prompts = Prompts(DialogueSettings(), list(_WORDS))
    manners(engines, prompts)
    television(root, engines, prompts)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
