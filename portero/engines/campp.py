"""The neural speaker verifier: CAM++, with a back end for telephone speech."""

from pathlib import Path

import numpy as np

from portero.codecs.audio import Audio, duration
from portero.engines import hub
from portero.engines.activity import Speech
from portero.engines.spectra import Floats, emphasised, mel_filters, power_spectra, unit

MODEL = hub.Model(
    "CAM++ (28 MB)",
    "csukuangfj/speaker-embedding-models",
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
)

# Kaldi's filter banks for 16 kHz audio. Those from the 60th up hold nothing of a phone call.
_BANKS, _HEARD = 80, 60
_FILTERS = mel_filters(_BANKS, 20, 8000, 256)[:, :_HEARD]
_WINDOW = (np.hanning(200) ** 0.85).astype(np.float32)
_BLOCK = 200  # frames; builds of the model differ in how they pool a last, partial block


class Network:
    def __init__(self, model: Path) -> None:
        self._session = hub.session(model)

    def __call__(self, audio: Audio) -> Floats:
        banks = np.log(power_spectra(emphasised(audio), _WINDOW, 256) @ _FILTERS + 1e-7)
        blocks = -(-len(banks) // _BLOCK) if len(banks) % _BLOCK > 20 else len(banks) // _BLOCK
        banks = np.resize(banks, (max(blocks, 1) * _BLOCK, _HEARD))
        banks = np.pad(banks - banks.mean(axis=0), ((0, 0), (0, _BANKS - _HEARD)))
        [[embedding]] = self._session.run(None, {"x": banks[None]})
        return unit(embedding)


class NeuralVerifier:
    """The cosine of embeddings, once what varies within one voice has been played down."""

    def __init__(self, network: Network, centre: Floats, whitening: Floats) -> None:
        self._network, self._centre, self._whitening = network, centre, whitening

    def measure(self, speech: Speech) -> Floats:
        """One row, whose length stands for the amount of speech."""
        return self._network(speech.whole)[None] * np.float32(duration(speech.alone))

    def summarise(self, rows: Floats) -> Floats:
        summary: Floats = rows.sum(axis=0)
        return summary

    def model(self, summary: Floats) -> Floats:
        return unit((unit(summary) - self._centre) @ self._whitening)

    def score(self, models: Floats, rows: Floats) -> Floats:
        return models @ self.model(self.summarise(rows))
