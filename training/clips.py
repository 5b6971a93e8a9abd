"""Transcribed speech to train on, real and synthetic, as clips that can be strung together."""

import gzip
import itertools
import re
import subprocess
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from portero.codecs.audio import Audio, at_level, duration, trimmed
from portero.codecs.files import read
from portero.engines.activity import condensed
from portero.errors import PorteroError
from portero.evaluation.manifest import read_corpus
from portero.languages.language import language
from training import WORK, espeak, kept, splits, synthetic

_ASTERISK = {"en": "en-us", "es": "es-419", "fr": "fr", "it": "it", "ru": "ru"}
_TUX_PAINT = {"ca": "ca", "es": "es-419", "fr": "fr", "ro": "ro", "el": "el", "bg": "bg"}


@dataclass(frozen=True)
class Clip:
    source: str
    voice: str
    ipa: str
    audio: Audio


def real(root: Path) -> list[Clip]:
    clips = itertools.chain(_corpus(root), _asterisk(), _tux_paint())
    return kept("clips", lambda: [each for each in clips if 0.1 < duration(each.audio) < 9])


def common_voice(root: Path) -> list[Clip]:
    """Sentences by many voices, in five of the languages."""

    def transcribed() -> Iterator[Clip]:
        for each in splits.recordings(root, "commonvoice", "train", "tune"):
            code = each.language
            ipa = _english(each.text) if code == "en" else espeak.ipa(each.text, code)
            yield _clip(f"commonvoice-{code}", f"{each.speaker}-{code}", ipa, each.path)

    return kept("common-voice", lambda: list(transcribed()))


def talk(root: Path) -> list[Audio]:
    """Sentences to make babble of, by none of the corpus's speakers."""
    debian = [clip.audio for clip in real(root) if clip.source in ("asterisk", "tuxpaint")]
    return [audio for audio in debian if duration(audio) > 2.5]


def breaths(indices: range) -> list[Clip]:
    """Kokoro's phrases. Those of one voice, in order, join up into what it said."""
    return [
        Clip("kokoro", f"{code}-{index}", ipa, audio)
        for index in indices
        for code, phrases, audios in [synthetic.breath(index)]
        for ipa, audio in zip(phrases, audios, strict=True)
    ]


def voices(root: Path, synthetic: range) -> dict[str, list[list[Audio]]]:
    """For the speaker models: each source's voices, those with the most clips first."""
    sources: dict[str, dict[str, list[Audio]]] = defaultdict(lambda: defaultdict(list))
    held_out = {each.speaker for each in splits.talkative(root)}
    for each in read_corpus(root / "speechcommands"):
        if each.speaker not in held_out and (audio := condensed(read(each.path), 4)).size:
            sources["speechcommands"][each.speaker].append(audio)
    for clip in real(root):
        if clip.source in ("asterisk", "tuxpaint"):  # Asterisk's English and Spanish are one voice
            sources["debian"][clip.voice.replace("asterisk-es", "asterisk-en")].append(clip.audio)
    for clip in breaths(synthetic):
        sources["kokoro"][clip.voice].append(clip.audio)
    return {
        source: sorted((own for own in voices.values() if len(own) >= 4), key=len, reverse=True)
        for source, voices in sources.items()
    }


def _clip(source: str, voice: str, ipa: str, path: Path) -> Clip:
    return Clip(source, voice, ipa, at_level(trimmed(read(path)), -26))


def _english(text: str) -> str:
    """Number words as the grammar has them, and the rest from eSpeak NG."""
    words = language("en").grammar.words
    known = (
        words[word][0] if word in words else espeak.ipa(word, "en-us").replace("ɾ", "d")
        for word in re.findall(r"[\w']+", text.lower())
    )
    return " ".join(known).replace("ɜː", "ɜɹ")


def _corpus(root: Path) -> Iterator[Clip]:
    for corpus in ("an4", "fsdd", "speechcommands", "speechocean762", "librispeech"):
        for each in splits.recordings(root, corpus, "train"):
            if each.text:
                source = "an4-numbers" if corpus == "an4" and each.digits else corpus
                yield _clip(source, each.speaker, _english(each.text), each.path)
    for each in splits.recordings(root, "numbers", "train"):
        if len(each.digits) == 1:
            grammar = language(each.language).grammar
            ways = grammar.words[grammar.spell(each.digits)[0]]
            seseo = each.language == "es"
            voice = each.speaker if "-" in each.speaker else f"asterisk-{each.language}"
            yield _clip("digits", voice, ways[-1 if seseo else 0], each.path)


def _asterisk() -> Iterator[Clip]:
    for code, voice in _ASTERISK.items():
        package = f"asterisk-core-sounds-{code}"
        share = _debian(package, f"{package}-wav")
        [folder] = share.glob(f"asterisk/sounds/{code}_*")
        with gzip.open(share / f"doc/{package}/core-sounds-{code}.txt.gz", "rt") as lines:
            for name, text in re.findall(r"^([\w/-]+): *([^\[(*#\n]+)$", lines.read(), re.M):
                if (path := folder / f"{name}.wav").exists() and not name.startswith("silence"):
                    ipa = _english(text) if code == "en" else espeak.ipa(text, voice)
                    yield _clip("asterisk", f"asterisk-{code}", ipa, path)


def _tux_paint() -> Iterator[Clip]:
    for texts in sorted(_debian("tuxpaint-stamps-default").glob("tuxpaint/stamps/**/*.txt")):
        for code, text in re.findall(r"^(\w\w)\.utf8=(.+)$", texts.read_text(), re.M):
            path = texts.with_name(f"{texts.stem}_desc_{code}.ogg")
            if code in _TUX_PAINT and path.exists():
                ipa = espeak.ipa(unicodedata.normalize("NFC", text), _TUX_PAINT[code])
                try:
                    yield _clip("tuxpaint", f"tuxpaint-{code}", ipa, path)
                except PorteroError as error:
                    print(f"Left out {error}")


def _debian(*packages: str) -> Path:
    folder = WORK / "debian"
    for package in packages:
        if not (folder / "usr/share/doc" / package).exists():
            subprocess.run(["apt-get", "download", package], cwd=WORK, check=True)
            subprocess.run(["dpkg", "-x", *WORK.glob(f"{package}_*.deb"), folder], check=True)
    return folder / "usr/share"
