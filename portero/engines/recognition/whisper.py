"""Whisper's encoder, run on the utterance alone instead of on 30 seconds."""

import zlib
from pathlib import Path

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
ADAPTERS = hub.WEIGHTS / "encoder.npz"
"""A low-rank change to the encoder's layers, which was trained with the head."""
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


def log_mel(audio: Audio) -> Floats:
    """A column for each 10 ms, and a whole number of 40 ms."""
    mel = np.log10(np.maximum(power_spectra(audio, _WINDOW, _SIZE) @ _FILTERS, 1e-10))
    scaled: Floats = (np.maximum(mel, mel.max() - 8) + 4) / 4
    return scaled[: len(mel) // 4 * 4].T


def _graph_name(adapters: Path | None) -> str:
    changed = f"-{zlib.crc32(adapters.read_bytes()):08x}" if adapters else ""
    return f"whisper-base-encoder-{'-'.join(map(str, LAYERS))}-8-bit{changed}.onnx"


GRAPH = _graph_name(ADAPTERS)


class Encoder:
    def __init__(self, adapters: Path | None = ADAPTERS) -> None:
        self._session = hub.Session(hub.built(_graph_name(adapters), lambda: _build(adapters)))

    def __call__(self, audio: Audio) -> Floats:
        states = self._session(mel=log_mel(audio).T[None])
        pairs: Floats = (states[0::2] + states[1::2]) / 2
        return pairs


def _build(adapters: Path | None) -> bytes:
    from portero.engines.recognition.whisper_graph import encoder_graph  # onnx is slow to import

    return encoder_graph(MODEL.fetch(), dict(np.load(adapters)) if adapters else {}, LAYERS)
