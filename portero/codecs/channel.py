"""A simulated telephone channel: noise at the microphone, then codecs, then lost packets."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from portero.codecs.audio import FRAME, Audio, Decibels, frames, silence, speech_level
from portero.codecs.catalogue import Codec, codec
from portero.codecs.ffmpeg import NO_AUDIO
from portero.codecs.files import read
from portero.config.settings import ChannelSettings
from portero.errors import PorteroError

USUAL_LEVEL: Decibels = -26
"""What speech on a line is taken to be when it cannot be measured first (ITU-T P.56)."""

Effect = Callable[[Audio], Audio]


@dataclass(frozen=True)
class Channel:
    codecs: tuple[Codec, ...] = ()
    noise: Audio | None = field(default=None, repr=False)
    snr: Decibels = 20
    loss: float = 0
    burst: float = 1
    """The mean number of packets lost in a row. 1 means that each is lost independently."""
    seed: int = 0

    @classmethod
    def of(cls, settings: ChannelSettings) -> Self:
        """The channel that the settings describe. Refuses now what would fail in a call."""
        noise = read(settings.noise) if settings.noise else None
        if noise is not None and not noise.any():
            raise PorteroError(f"{settings.noise}: the noise is silent, so no ratio can be set")
        channel = cls(
            tuple(map(codec, settings.codecs)),
            noise,
            settings.snr,
            settings.loss,
            settings.burst,
            settings.seed,
        )
        channel.through(silence(0.02))
        return channel

    def through(self, audio: Audio) -> Audio:
        """A whole utterance as it comes out."""
        return np.concatenate([NO_AUDIO, *self.stream([audio], speech_level(audio))])

    def stream(self, blocks: Iterable[Audio], level: Decibels) -> Iterator[Audio]:
        """As many samples as go in, with the codecs' buffering taken out."""
        effect, owed = self._effects(level), 0
        for block in blocks:
            out = effect(block)
            owed += len(block) - len(out)
            yield out
        while owed > 0:
            out = effect(silence(0.06))[:owed]
            owed -= len(out)
            yield out

    def live(self) -> Effect:
        """An effect that gives as many samples as it is given, late where a codec buffers."""
        effect, ready = self._effects(USUAL_LEVEL), NO_AUDIO

        def steadily(audio: Audio) -> Audio:
            nonlocal ready
            ready = np.concatenate([ready, effect(audio)])
            if len(ready) < len(audio):
                ready = np.pad(ready, (len(audio) - len(ready), 0))
            out, ready = ready[: len(audio)], ready[len(audio) :]
            return out

        return steadily if self.codecs or self.noise is not None or self.loss else effect

    def _effects(self, level: Decibels) -> Effect:
        rng = np.random.default_rng(self.seed)
        effects: list[Effect] = []
        if self.noise is not None:
            effects.append(_Noise(self.noise, level - self.snr, rng))
        hops = self.codecs or ((_LINEAR,) if self.loss else ())
        for index, hop in enumerate(hops, 1):
            effects.append(
                _Hop(hop, _losses(self.loss * (index == len(hops)), self.burst, *rng.spawn(1)))
            )

        def in_turn(audio: Audio) -> Audio:
            for effect in effects:
                audio = effect(audio)
            return audio

        return in_turn


_LINEAR = Codec(lambda: lambda audio: [audio.tobytes()], lambda: lambda b: np.frombuffer(b, "f4"))


class _Noise:
    def __init__(self, noise: Audio, level: Decibels, rng: np.random.Generator) -> None:
        self._noise = noise * np.float32(10 ** (level / 20) / np.sqrt(np.mean(noise**2)))
        self._at = int(rng.integers(len(noise)))

    def __call__(self, audio: Audio) -> Audio:
        start, self._at = self._at, self._at + len(audio)
        return audio + self._noise[np.arange(start, self._at) % len(self._noise)]


class _Hop:
    """One encoder and decoder. A lost packet is covered by the last one, fading."""

    def __init__(self, hop: Codec, losses: Iterator[bool]) -> None:
        self._encode, self._decode, self._losses = hop.encoder(), hop.decoder(), losses
        self._waiting, self._last = NO_AUDIO, NO_AUDIO

    def __call__(self, audio: Audio) -> Audio:
        waiting = np.concatenate([self._waiting, np.clip(audio, -1, 1)])
        self._waiting = waiting[len(waiting) // FRAME * FRAME :]
        out = [NO_AUDIO]
        for frame in frames(waiting):
            for packet in self._encode(frame):
                lost = next(self._losses) and len(self._last) >= FRAME
                self._last = self._last * np.float32(0.5) if lost else self._decode(packet)
                out.append(self._last)
        return np.concatenate(out)


def _losses(rate: float, burst: float, rng: np.random.Generator) -> Iterator[bool]:
    """Gilbert's two-state model."""
    stay = max(1 - 1 / burst, rate)
    start = rate * (1 - stay) / (1 - rate)
    lost = False
    while True:
        lost = rng.random() < (stay if lost else start)
        yield lost
