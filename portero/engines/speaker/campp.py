"""The neural speaker verifier: CAM++, adapted to telephone speech."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from portero.codecs.audio import Audio, duration
from portero.engines import hub
from portero.engines.activity import Speech
from portero.engines.speaker.scoring import CosineVerifier, Line
from portero.engines.spectra import Floats, emphasised, mel_filters, power_spectra, unit

MODEL = hub.Model(
    "CAM++ (28 MB)",
    "csukuangfj/speaker-embedding-models",
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
)
ADAPTER, ACTIVATIONS = hub.WEIGHTS / "adapter.npz", hub.WEIGHTS / "activations.npz"
_OFFSET = hub.WEIGHTS / "offset.npy"
"""The mean error of the rounding in release 0.1.0, on the speech of `training.activations`.

Stored voiceprints and the calibration have it in them, so every embedding is given it.
"""

# Kaldi's filter banks for 16 kHz audio. Those from the 60th up hold nothing of a phone call.
_BANKS, _HEARD = 80, 60
_FILTERS = mel_filters(_BANKS, 20, 8000, 256)[:, :_HEARD]
_WINDOW = (np.hanning(200) ** 0.85).astype(np.float32)


def banks(audio: Audio) -> Floats:
    """A row for each 10 ms."""
    logs: Floats = np.log(power_spectra(emphasised(audio), _WINDOW, 256) @ _FILTERS + 1e-7)
    return logs


def picture(rows: Floats) -> Floats:
    """Filter banks as the network takes them."""
    return np.pad(rows - rows.mean(axis=0), ((0, 0), (0, _BANKS - _HEARD))).T[None]


class Network:
    def __init__(self, model: Path) -> None:
        def build() -> bytes:
            from portero.engines.speaker.campp_graph import network_graph  # onnx is slow to import

            return network_graph(model, ADAPTER, ACTIVATIONS)

        version = hashlib.sha256(ADAPTER.read_bytes() + ACTIVATIONS.read_bytes()).hexdigest()[:12]
        self._session = hub.Session(hub.built(f"campp-{version}.onnx", build))

    def __call__(self, audio: Audio) -> Floats:
        return unit(self._session(banks=picture(banks(audio)).mT[None]))


class NeuralVerifier(CosineVerifier):
    """The plain cosine of embeddings.

    Whitening them, removing the site's mean and adding the GMM's score all help within one sitting,
    and do not help across two.
    """

    lines: Mapping[Line, float] = {"babble": 0.3}

    def __init__(self, network: Network) -> None:
        self._network, self._offset = network, np.load(_OFFSET)
        adapter = hashlib.sha256(ADAPTER.read_bytes()).hexdigest()
        self.model = f"campp-{MODEL.sha256[:8]}+adapter-{adapter[:8]}"

    def measure(self, speech: Speech) -> Floats:
        """An embedding whose length stands for the amount of speech."""
        return unit(self._network(speech.whole) + self._offset) * np.float32(duration(speech.alone))
