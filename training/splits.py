"""Which real speakers train the models, which tune them, and which are kept for figures."""

import zlib
from collections import Counter
from pathlib import Path
from typing import Literal

from portero.codecs.audio import Audio
from portero.codecs.files import read
from portero.evaluation.manifest import Recording, read_corpus

Part = Literal["train", "tune", "test"]

_FSDD_TRAIN = {"lucas", "nicolas", "yweweler"}
_DEBIAN = ("allison", "june", "tuxpaint")


def part(corpus: str, speaker: str) -> Part:
    if corpus == "fsdd":
        return "train" if speaker in _FSDD_TRAIN else "test"
    if corpus == "numbers":
        return "train" if speaker.startswith(_DEBIAN) else "test"
    lot = zlib.crc32(f"{corpus}/{speaker}".encode()) % 100
    return "train" if lot < 58 else "tune" if lot < 72 else "test"


def recordings(root: Path, corpus: str, *parts: Part) -> list[Recording]:
    return [each for each in read_corpus(root / corpus) if part(corpus, each.speaker) in parts]


def noises(root: Path, *, test: bool) -> list[Audio]:
    """Every third noise is kept for figures."""
    paths = sorted((root / "noise").glob("*/*.flac"))
    return [read(path) for index, path in enumerate(paths) if (index % 3 == 1) == test]


def talkative(root: Path) -> list[Recording]:
    """The speakers of Speech Commands who say enough to enrol. No speaker model trains on them."""
    every = read_corpus(root / "speechcommands")
    counts = Counter(each.speaker for each in every)
    return [each for each in every if counts[each.speaker] >= 18]
