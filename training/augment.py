"""What rooms, handsets and networks do to speech, at random."""

from collections.abc import Sequence

import av.filter
import numpy as np
import soxr
from numpy.random import Generator
from scipy import signal

from portero.codecs.audio import RATE, Audio, at_level, speech_level
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.codecs.ffmpeg import frame_of, joined
from portero.evaluation.conditions import babble, coloured, room

ALL_CODECS = {
    "alaw": 0.17,
    "ulaw": 0.17,
    "gsm": 0.36,
    "amr-12.2": 0.06,
    "amr-5.9": 0.06,
    "g723.1": 0.06,
    "g729": 0.12,
}


def other_voice(audio: Audio, pitch: float, tempo: float = 1) -> Audio:
    """Pitch and formants scaled by `pitch`, and the pace by `tempo`."""
    shifted: Audio = soxr.resample(audio, RATE * pitch, RATE, "MQ")
    if tempo == 1:
        return shifted
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=RATE, format="flt", layout="mono")
    pace = graph.add("atempo", str(max(tempo / pitch, 0.5)))
    graph.link_nodes(source, pace, graph.add("abuffersink")).configure()
    graph.push(frame_of(shifted))
    graph.push(None)
    frames = []
    try:
        while isinstance(frame := graph.pull(), av.AudioFrame):
            frames.append(frame)
    except EOFError:
        pass
    return joined(frames)


class Degrader:
    def __init__(
        self, talk: Sequence[Audio], noises: Sequence[Audio], codecs: dict[str, float] = ALL_CODECS
    ) -> None:
        self._talk, self._noises, self._codecs = talk, noises, codecs

    def __call__(self, audio: Audio, rng: Generator, harshness: float = 1) -> Audio:
        if rng.random() < 0.3 * harshness:
            audio = room(audio, rng)
        if rng.random() < 0.75 * harshness:
            noise = at_level(self.noise(len(audio), rng), speech_level(audio) - rng.uniform(4, 26))
            audio = audio + noise
        elif rng.random() < 0.6:
            audio = audio + at_level(
                _hiss(len(audio), rng), speech_level(audio) - rng.uniform(28, 55)
            )
        if rng.random() < 0.7:
            audio = coloured(audio, rng)
        loud = rng.random() < 0.05 * harshness  # enough to clip
        audio = at_level(audio, rng.uniform(-12, -4) if loud else rng.triangular(-50, -22, -16))
        if rng.random() < 0.2:
            return np.clip(audio, -1, 1)
        name = rng.choice(list(self._codecs), p=list(self._codecs.values()))
        loss = rng.uniform(0.01, 0.08) * (rng.random() < 0.12 * harshness)
        seed = int(rng.integers(1 << 30))
        return Channel((codec(name),), loss=loss, burst=1.5, seed=seed).through(audio)

    def in_a_crowd(self, audio: Audio, rng: Generator) -> Audio:
        crowd = babble(self._talk, len(audio), rng, voices=int(rng.integers(5, 10)))
        return self(audio + at_level(crowd, speech_level(audio) - rng.uniform(5, 14)), rng, 0.15)

    def beside_a_talker(self, audio: Audio, rng: Generator) -> Audio:
        """One other voice, such as a television's, which goes on before and after."""
        audio = np.pad(audio, rng.integers(RATE, size=2))
        talk = np.concatenate([self._talk[at] for at in rng.integers(len(self._talk), size=2)])
        other = babble([room(talk, rng) if rng.random() < 0.4 else talk], len(audio), rng, voices=1)
        return self(audio + at_level(other, speech_level(audio) - rng.uniform(7, 19)), rng, 0.15)

    def noise(self, samples: int, rng: Generator) -> Audio:
        kind = rng.random()
        if kind < 0.6:
            return babble(self._talk, samples, rng, voices=int(rng.integers(4, 10)))
        if kind < 0.87:
            noise = self._noises[int(rng.integers(len(self._noises)))]
            return np.resize(np.roll(noise, rng.integers(len(noise))), samples)
        if kind < 0.94:
            return _hiss(samples, rng)
        turns = np.arange(samples) / RATE * rng.choice([50, 60])
        hum: Audio = signal.sawtooth(2 * np.pi * turns, rng.random()).astype(np.float32)
        return hum


def _hiss(samples: int, rng: Generator) -> Audio:
    hiss: Audio = signal.lfilter([1], [1, -rng.uniform(0, 0.98)], rng.normal(size=samples))
    return hiss.astype(np.float32)
