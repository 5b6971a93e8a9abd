"""Callers in hard conditions, made as they are needed, to fine-tune the recogniser on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from portero.codecs.audio import RATE, Audio, at_level, duration, trimmed
from portero.engines.activity import condensed
from portero.engines.recognition.phones import phones
from portero.engines.recognition.whisper import log_mel
from portero.engines.spectra import Floats
from training import clips, splits
from training.augment import Degrader, other_voice
from training.clips import Clip
from training.strings import by_voice, faded, language_of, random_pitch, spliced
from training.synthetic import HESITANT

_SHARES = {
    "an4-numbers": 0.09,
    "an4": 0.03,
    "fsdd": 0.02,
    "speechcommands": 0.08,
    "speechocean762": 0.04,
    "digits": 0.1,
    "words": 0.12,
    "kokoro": 0.13,
    "asterisk": 0.05,
    "tuxpaint": 0.09,
    "commonvoice-en": 0.02,
    "commonvoice-es": 0.04,
    "commonvoice-fr": 0.05,
    "commonvoice-ca": 0.04,
    "commonvoice-eu": 0.06,
    "nothing": 0.04,
}
_CODECS = {"alaw": 0.2, "ulaw": 0.2, "gsm": 0.5, "amr-5.9": 0.05, "g729": 0.05}


@dataclass(frozen=True)
class Scene:
    language: str
    phones: tuple[int, ...]
    mel: Floats


def scenes(root: Path, rng: Generator) -> Iterator[Scene]:
    """Without end: in babble, beside one other talker, or on any line."""
    real = [*clips.real(root), *clips.common_voice(root)]
    words = [
        replace(clip, source="words")
        for clip in real
        if language_of(clip.voice) in ("es", "fr", "ca", "it") and " " not in clip.ipa
    ]
    synthetic = [
        replace(clip, audio=at_level(faded(trimmed(clip.audio)), -26))
        for clip in clips.breaths(HESITANT)
    ]
    voices = by_voice([*real, *words, *synthetic])
    sentences = [clip for clip in real if duration(clip.audio) > 2.5]
    talk = [clip.audio for clip in sentences if clip.source.startswith(("libri", "commonvoice"))]
    talk += [clip.audio for clip in sentences[::10]]
    degrade = Degrader(talk, splits.noises(root, test=False), _CODECS)
    conditions = [degrade.in_a_crowd] * 2 + [degrade.beside_a_talker, degrade, degrade]
    while True:
        source = rng.choice(list(_SHARES), p=list(_SHARES.values()))
        if source == "nothing":
            code, ipa, audio = "", "", degrade(degrade.noise(3 * RATE, rng), rng)
        else:
            own = voices[source][rng.integers(len(voices[source]))]
            code, (ipa, audio) = language_of(own[0].voice), _string(own, rng)
            audio = conditions[rng.integers(len(conditions))](audio, rng)
        if duration(audio := condensed(audio)) > 0.3:
            yield Scene(code, phones(ipa), log_mel(audio))


def _string(own: list[Clip], rng: Generator) -> tuple[str, Audio]:
    chosen, wanted = list[Clip](), rng.uniform(0.8, 2.8)
    while sum(duration(clip.audio) for clip in chosen) < wanted:
        chosen.append(own[rng.integers(len(own))])
    # Some words are weak and some callers fade, so that neither is taken for another talker.
    gains = np.where(rng.random(len(chosen)) < 0.1, 0.6, 1).astype(np.float32)
    audio = spliced([clip.audio * gain for clip, gain in zip(chosen, gains, strict=True)], rng)
    if rng.random() < 0.25:
        middle, end = len(audio) * rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7)
        fade = np.interp(np.arange(len(audio)), [0.8 * middle, 1.2 * middle], [1, end])
        audio = audio * fade[:: rng.choice([1, 1, -1])].astype(np.float32)
    tempo = rng.uniform(0.65, 1.15) if rng.random() < 0.4 else 1
    return " ".join(clip.ipa for clip in chosen), other_voice(audio, random_pitch(rng), tempo)
