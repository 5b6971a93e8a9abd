"""Whisper's encoder, run on the utterance alone instead of on 30 seconds."""

import numpy as np

from portero.codecs.audio import RATE, Audio, Seconds
from portero.engines import hub
from portero.engines.spectra import Floats, power_spectra, triangles

MODEL = hub.Model(
    "Whisper base (290 MB)",
    "openai/whisper-base",
    "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "model.safetensors",
    "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
)
LAYERS = (3, 6)
"""The layers whose output the head reads."""
GRAPH = f"whisper-base-encoder-{'-'.join(map(str, LAYERS))}-int8.onnx"
LONGEST: Seconds = 30

_SIZE = RATE // 40  # Whisper's 25 ms; at half its rate, the bins are the lower half of its own
_WINDOW = np.hanning(_SIZE + 1)[:-1].astype(np.float32) * 2


def _slaney_filters() -> Floats:
    per_mel = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / per_mel, 82)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(per_mel * (mels - 15)))
    areas = (corners[2:] - corners[:-2]) / 2
    return np.asarray(triangles(corners, np.fft.rfftfreq(_SIZE, 1 / RATE)) / areas, np.float32)


_FILTERS = _slaney_filters()


class Encoder:
    def __init__(self) -> None:
        self._session = hub.Session(hub.built(GRAPH, _build))

    def __call__(self, audio: Audio) -> Floats:
        mel = np.log10(np.maximum(power_spectra(audio, _WINDOW, _SIZE) @ _FILTERS, 1e-10))
        mel = (np.maximum(mel, mel.max() - 8) + 4) / 4
        states = self._session(mel=mel[: len(mel) // 4 * 4].T[None])
        pairs: Floats = (states[0::2] + states[1::2]) / 2
        return pairs


def _build() -> bytes:
    from portero.engines.recognition.whisper_graph import encoder_graph  # onnx is slow to import

    return encoder_graph(MODEL.fetch(), LAYERS)
