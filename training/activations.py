"""The mean and the reach of each of CAM++'s channels, by which the network is put into 8 bits.

python -m training.activations CORPUS

Run it again after `training.adapter`.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from portero.codecs.audio import RATE, Audio
from portero.codecs.files import read
from portero.engines.activity import condensed, speech_in
from portero.engines.speaker import campp
from portero.engines.speaker.campp_graph import BLOCKS, adapted, layers_of
from portero.engines.spectra import Floats, unit
from training import splits
from training.augment import Degrader

# A channel's reach is a little above its peak in all but a few utterances. Clipping costs more than
# a coarse step does. Chosen on the tuning speakers of Common Voice and AN4.
_WITHIN, _HEADROOM = 0.99, 1.15
_LEAST = 1e-3  # for a channel that is never active


class ExactNetwork:
    """The network of `campp_graph` in floating point. Arrays go by time, frequency and channel."""

    def __init__(self, model: Path, adapter: Path | None = campp.ADAPTER) -> None:
        layers = layers_of(model)
        self._all = list(adapted(layers, np.load(adapter))) if adapter else layers

    def __call__(self, audio: Audio) -> Floats:
        """Leaves the `means` and `peaks` of channels, in the order that the graph takes them."""
        self._layers, self.means, self.peaks = iter(self._all), list[Floats](), list[Floats]()
        x = self._front(campp.picture(campp.banks(audio)).T)
        for block, (count, dilation) in enumerate(BLOCKS, 1):
            for _ in range(count):
                narrow = self._noted(self._product(self._scaled(x).clip(0)).clip(0))
                local = self._product(narrow, dilation)
                gate = self._linear(self._linear(2 * narrow.mean(axis=0)).clip(0))
                x = np.hstack([x, self._noted(local * (1 + np.tanh(gate / 2)) / 2)])
            x = self._product(self._scaled(x).clip(0))
            x = self._noted(x if block < len(BLOCKS) else x.clip(0))
        return unit(self._scaled(self._linear(np.hstack([x.mean(axis=0), x.std(axis=0)]))))

    def _front(self, x: Floats) -> Floats:
        x = self._noted(self._square(x).clip(0))
        self.means.clear()  # the first convolution is not rounded
        for _ in range(2):
            self.peaks.append(shared := np.zeros(x.shape[-1], np.float32))
            for stride in (2, 1):
                inner = self._square(self._noted(self._square(x, stride).clip(0)))
                x = (inner + (self._square(x, 2) if stride == 2 else x)).clip(0)
                shared[:] = np.maximum(shared, x.max(axis=(0, 1)))
        x = self._noted(self._square(x, 2).clip(0))
        rows = self._product(x.mT.reshape(len(x), -1))
        self.means[-1] = x.mean(axis=(0, 1))
        return self._noted(rows[::2].clip(0))

    def _square(self, x: Floats, stride: int = 1) -> Floats:
        self.means.append(x.mean(axis=(0, 1)))
        weight, bias = next(self._layers)
        half = weight.shape[2] // 2
        padded = np.pad(x, ((half, half), (half, half), (0, 0)))
        patches = sliding_window_view(padded, weight.shape[2:], (1, 0))[:, ::stride]
        return np.tensordot(patches, weight, ((3, 4, 2), (2, 3, 1))) + bias

    def _product(self, x: Floats, dilation: int = 1) -> Floats:
        self.means.append(x.mean(axis=0))
        weight, bias = next(self._layers)
        half = weight.shape[2] // 2 * dilation
        patches = sliding_window_view(np.pad(x, ((half, half), (0, 0))), 2 * half + 1, 0)
        return np.tensordot(patches[..., ::dilation], weight, ((1, 2), (1, 2))) + bias

    def _linear(self, x: Floats) -> Floats:
        weight, bias = next(self._layers)
        return weight[:, :, 0] @ x + bias

    def _scaled(self, x: Floats) -> Floats:
        weight, bias = next(self._layers)
        return x * weight + bias

    def _noted(self, x: Floats) -> Floats:
        self.peaks.append(np.abs(x).reshape(-1, x.shape[-1]).max(axis=0))
        return x


def speech(root: Path) -> Iterator[Audio]:
    """Of speakers behind no figure of the verifier, half of it through bad lines."""
    rng, held_out = np.random.default_rng(0), {each.speaker for each in splits.talkative(root)}
    talk = [condensed(read(each.path)) for each in splits.recordings(root, "commonvoice", "train")]
    words: dict[str, list[Audio]] = {}
    for each in splits.recordings(root, "speechcommands", "train"):
        if each.speaker not in held_out:
            words.setdefault(each.speaker, []).append(read(each.path))
    strings = [np.concatenate(own[:5]) for own in words.values() if len(own) >= 4]
    degrade = Degrader(talk, splits.noises(root, test=False))
    for audio in (*talk[::2], *strings):
        heard = degrade(audio, rng) if rng.random() < 0.5 else audio
        yield speech_in(heard).whole[: 3 * RATE]


def main(root: Path) -> None:
    network, means, peaks = ExactNetwork(campp.MODEL.fetch()), [], []
    for audio in speech(root):
        network(audio)
        means.append(network.means)
        peaks.append(network.peaks)
    arrays = {f"mean{n}": np.mean(each, axis=0) for n, each in enumerate(zip(*means, strict=True))}
    for n, each in enumerate(zip(*peaks, strict=True)):
        arrays[f"reach{n}"] = np.maximum(_HEADROOM * np.quantile(each, _WITHIN, axis=0), _LEAST)
    halves = {key: each.astype(np.float16) for key, each in arrays.items()}
    np.savez_compressed(campp.ACTIVATIONS, allow_pickle=False, **halves)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
