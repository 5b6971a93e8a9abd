"""Finds Portero's prompts in audio, for scripted callers and for replays."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from portero.codecs.audio import Audio, at_level
from portero.dialogs.actions import Prompt
from portero.engines.spectra import HOP, Floats, mel_filters, power_spectra
from portero.ivr.prompts import LEVEL, Prompts

_WINDOW = np.hanning(256).astype(np.float32)
_FILTERS = mel_filters(16, 250, 3300, 256)
_ALIKE = 0.72  # the least correlation
_FOLLOWS = 36 * HOP  # samples between a digit and the prompt before it, at most
_SLACK = 8  # frames by which two prompts may seem to overlap


class Spot(NamedTuple):
    start: int
    stop: int
    """In samples."""
    prompt: Prompt


class Spotter:
    def __init__(self, prompts: Prompts, wanted: Iterable[Prompt]) -> None:
        self._templates = {prompt: _log_mel(prompts.audio(prompt)) for prompt in wanted}

    def __call__(self, audio: Audio) -> list[Spot]:
        """The whole prompts in it, in order."""
        heard = _Heard(np.pad(at_level(audio, LEVEL), (0, 20 * HOP)))
        found = []
        for prompt, shape in self._templates.items():
            likeness = heard.likeness(shape)
            found += [
                (likeness[at], at, len(shape), prompt)
                for at in np.flatnonzero(likeness > _ALIKE).tolist()
            ]
        taken, spots = np.zeros(heard.frames, bool), []
        for _, at, size, prompt in sorted(
            found, key=lambda each: -each[0] - min(each[2], 150) / 1000
        ):
            if not taken[at + _SLACK : at + size - _SLACK].any():
                taken[at : at + size] = True
                spots.append(Spot(at * HOP, (at + size) * HOP, prompt))
        kept: list[Spot] = []
        for spot in sorted(spots):  # a digit is too short to be believed unless it is announced
            if not spot.prompt.digit or (kept and spot.start - kept[-1].stop < _FOLLOWS):
                kept.append(spot)
        return kept

    def beginning(self, audio: Audio) -> list[Prompt]:
        """The prompt that the audio is the start of, if any."""
        heard = _Heard(at_level(audio, LEVEL))
        likeness = {
            prompt: heard.likeness(shape[: heard.frames // 2]).max(initial=0)
            for prompt, shape in self._templates.items()
            if not prompt.digit
        }
        best = max(likeness, key=likeness.__getitem__)
        return [best] if likeness[best] > _ALIKE else []


def _log_mel(audio: Audio) -> Floats:
    bands: Floats = np.log(power_spectra(audio, _WINDOW, 256) @ _FILTERS + 0.02)
    return bands


class _Heard:
    def __init__(self, audio: Audio) -> None:
        self._bands = _log_mel(audio)
        self.frames, padded = len(self._bands), np.pad(self._bands, ((1, 0), (0, 0)))
        self._sums, self._squares = (x.cumsum(axis=0, dtype=float) for x in (padded, padded**2))

    def likeness(self, shape: Floats) -> Floats:
        """The correlation at every offset, with each band's mean taken out."""
        size, offsets = len(shape), self.frames - len(shape) + 1
        if offsets < 1 or size < _SLACK:
            return self._bands[:0, 0]
        pattern = shape - shape.mean(axis=0)
        products = pattern @ self._bands.T
        down, across = products.strides
        matched = as_strided(products, (size, offsets), (down + across, across)).sum(axis=0)
        sums, squares = (x[size:] - x[:-size] for x in (self._sums, self._squares))
        spread = (squares - sums**2 / size).sum(axis=1)
        likeness: Floats = matched / np.sqrt((spread + 1) * np.sum(pattern**2))
        return likeness
