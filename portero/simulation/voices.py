"""Voices for scripted callers: digits spliced from recordings, never the same way twice."""

import functools
from pathlib import Path

import numpy as np

from portero.codecs.audio import RATE, Audio, at_level, silence, trimmed
from portero.codecs.files import SUFFIXES, read
from portero.errors import PorteroError
from portero.languages.language import Language

SLOT = RATE
"""A shipped voice is one file: 0 to 9 twice over, a second for each, and then a name."""
TAKES = 2

Clips = dict[str, list[Audio]]


class Splicer:
    def __init__(self, language: Language, folder: Path, seed: int | None = 0) -> None:
        """`folder` is the script's, in which the tester's own voices are looked for.

        The same seed gives the same audio, so pass None for accounts that outlive this process.
        """
        self._language, self._folder = language, folder
        self._rng = np.random.default_rng(seed)
        self._last_utterance: dict[tuple[str, str], Audio] = {}
        self._last_take: dict[tuple[str, str], Audio] = {}

    def __call__(self, text: str, voice: str, manner: str | None = None) -> Audio:
        """`replayed` reuses the last audio of this text, and `spliced` that of each digit."""
        audio = self._last_utterance.get((voice, text)) if manner == "replayed" else None
        if audio is None:
            words = ["name"] if text == "name" else text.replace(" ", "")
            takes = [self._take(word, voice, reused=manner == "spliced") for word in words]
            parts = [part for take in takes for part in (take, self._pause())]
            audio = self._last_utterance[voice, text] = at_level(np.concatenate(parts[:-1]), -22)
        return at_level(audio, -58) if manner == "quiet" else audio

    def clips(self, voice: str) -> Clips:
        if (self._folder / voice).is_dir():
            return _own(self._folder / voice)
        files = {p.stem: p for each in self._language.folders for p in each.glob("voices/*")}
        if voice not in files:
            known = ", ".join(sorted(files))
            raise PorteroError(
                f'no voice "{voice}"; name a folder of recordings{known and ", or " + known}'
            )
        return _shipped(files[voice])

    def _take(self, word: str, voice: str, *, reused: bool) -> Audio:
        from portero.simulation.intonation import varied  # slow to import

        take = self._last_take.get((voice, word)) if reused else None
        if take is None:
            clips = self.clips(voice)[word]
            take = varied(clips[self._rng.integers(len(clips))], self._rng)
            self._last_take[voice, word] = take
        return take

    def _pause(self) -> Audio:
        return silence(self._rng.uniform(0.03, 0.27))


@functools.cache
def _shipped(path: Path) -> Clips:
    *digits, name = np.split(read(path), SLOT * np.arange(1, 10 * TAKES + 1))
    clips = {str(digit): [trimmed(take) for take in digits[digit::10]] for digit in range(10)}
    return clips | {"name": [trimmed(name)]}


@functools.cache
def _own(folder: Path) -> Clips:
    """Files named for what is said in them: 7.wav, 7_b.wav, name.wav."""
    clips: Clips = {}
    for path in sorted(folder.iterdir()):
        word = "name" if path.stem.lower().startswith("name") else path.stem[:1]
        if path.suffix.lower() in SUFFIXES and (word == "name" or word.isdecimal()):
            audio = read(path, longest=10)
            if not audio.any():
                raise PorteroError(f"{path}: is silent")
            clips.setdefault(word, []).append(at_level(trimmed(audio), -22))
    if missing := [digit for digit in "0123456789" if digit not in clips]:
        raise PorteroError(
            f"{folder}: no recording of {', '.join(missing)}; name one like {missing[0]}.wav"
        )
    return {"name": [np.concatenate([clips[digit][0] for digit in "706"])]} | clips
