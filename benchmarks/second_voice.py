"""A second voice as loud as the caller's, with and without an earlier answer to know them by.

python -m benchmarks.second_voice CORPUS [tune]
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.callers import PlayedLine, answer_to, ask_pin
from portero.auth.caller_voice import CallerVoice
from portero.auth.evidence import Engines
from portero.codecs.audio import RATE, Audio, at_level, duration, silence, trimmed
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.codecs.files import read
from portero.config.settings import DecisionSettings, DialogueSettings
from portero.dialogs.actions import Prompt
from portero.evaluation.manifest import Recording
from portero.ivr.prompts import Prompts
from portero.ivr.turns import AudioTurns
from portero.languages.language import language
from training import splits

_AFTER_FIRST = 0.8  # seconds from the end of the first answer to the second voice


def _said(recording: Recording) -> Audio:
    return Channel((codec("ulaw"),)).through(at_level(trimmed(read(recording.path), 30), -24))


def _pairs(recordings: Sequence[Recording]) -> Iterator[tuple[Recording, Recording]]:
    """Two numbers by one speaker."""
    numbers = [each for each in recordings if len(each.digits) >= 4]
    for first in numbers:
        for second in numbers:
            if first.speaker == second.speaker and first is not second:
                yield first, second


def _scenes(own: Audio, number: Audio, talk: Audio, rng: Generator) -> dict[str, Audio]:
    gap = silence(rng.uniform(0.3, 0.6))
    scenes = {
        "Says a number before": [number, gap, own],
        "Says a number after": [own, gap, number],
        "Talks before and after": [talk[: 2 * RATE], gap, own, gap, talk[2 * RATE :]],
    }
    return {name: np.concatenate(parts) for name, parts in scenes.items()}


def main(root: Path, part: splits.Part) -> None:
    engines, prompts = Engines.load(DecisionSettings()), Prompts(DialogueSettings(), ["en"])
    rng, pairs = np.random.default_rng(0), list(_pairs(splits.recordings(root, "an4", part)))
    readers, english = splits.recordings(root, "librispeech", part), language("en")
    counts = defaultdict[str, Counter[str]](Counter)
    for first, second in pairs:
        others = [each for each, _ in pairs if each.speaker != first.speaker]
        earlier, own, ask = _said(first), _said(second), ask_pin("en", len(second.digits))
        talk = _said(readers[rng.integers(len(readers))])[: 4 * RATE]
        voice = CallerVoice(engines.verifier, partial(engines.verifier.measure, earlier))
        scenes = _scenes(own, _said(others[rng.integers(len(others))]), talk, rng)
        scenes["Is the caller, with another number after"] = np.concatenate(
            [own, silence(0.4), earlier]
        )
        for scene, audio in scenes.items():
            utterance = engines.utterance(audio, english)
            for way, caller in (("without", None), ("with", voice)):
                readings = engines.analyse(utterance, ask, caller=caller).recognition.readings
                digits = readings[0].digits if readings else ""
                whole = len(digits) == ask.length
                outcome = "right" if digits == second.digits else "wrong" if whole else "again"
                counts[scene][f"{way}: {outcome}"] += 1
        for way, before in (("without", []), ("with", [silence(2.5), earlier])):
            line = PlayedLine(np.concatenate([*before, silence(_AFTER_FIRST), talk]))
            turns = AudioTurns(line, engines, prompts.render, Channel())
            if before:
                answer_to(turns, ask_pin("en", len(first.digits)))
            answer_to(turns, replace(ask, prompts=(Prompt("en", "no_number"), *ask.prompts)))
            counts["Talks over a prompt"][f"{way}: cut off"] += line.cut_off
    print(f"{len(pairs)} answers of {np.mean([duration(_said(a)) for a, _ in pairs]):.1f} s")
    for scene, count in counts.items():
        print(f"| {scene} |", *(f"{what} {n} |" for what, n in sorted(count.items())))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "tune" if "tune" in sys.argv[2:] else "test")
