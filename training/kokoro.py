"""Speech from IPA, by Kokoro-82M."""

import json
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import soxr
from huggingface_hub import hf_hub_download

from portero.codecs.audio import RATE, Audio
from training import WORK

_REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
_REVISION = "1939ad2a8e416c0acfeecc08a694d14ef25f2231"
_VOICES_PACKAGE = "kokoro-js@1.2.1"
_KOKORO_RATE = 24_000
_DURATIONS = "/encoder/Clip_output_0"  # each token's length, in steps of 25 ms
_STEP = RATE // 40
_LIGATURES = {
    "aɪ": "I",
    "aʊ": "W",
    "eɪ": "A",
    "oʊ": "O",
    "əʊ": "Q",
    "ɔɪ": "Y",
    "tʃ": "ʧ",
    "dʒ": "ʤ",
    "ts": "ʦ",
    "dz": "ʣ",
    "ɚ": "əɹ",
    "g": "ɡ",
}

Blend = Mapping[str, float]
"""A voice, as shares of Kokoro's own."""


class Kokoro:
    def __init__(self) -> None:
        tokenizer = Path(hf_hub_download(_REPOSITORY, "tokenizer.json", revision=_REVISION))
        self._tokens: dict[str, int] = json.loads(tokenizer.read_text())["model"]["vocab"]
        model = onnx.load(hf_hub_download(_REPOSITORY, "onnx/model.onnx", revision=_REVISION))
        model.graph.output.append(onnx.ValueInfoProto(name=_DURATIONS))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        onnxruntime.set_seed(0)
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self.voices = {
            path.stem: np.fromfile(path, np.float32).reshape(-1, 1, 256)
            for path in sorted(_voice_folder().glob("*.bin"))
        }

    def say(self, phrases: Sequence[str], voice: Blend, speed: float = 1.0) -> list[Audio]:
        """Speak punctuated phrases in one breath, and cut them apart again."""
        tokens, ends = [0], []
        for phrase in phrases:
            tokens += self._tokenise(phrase + " ")
            ends.append(len(tokens))
        tokens[-1] = 0
        style = sum(share * self.voices[name][len(tokens) - 2] for name, share in voice.items())
        inputs = {"input_ids": [tokens], "style": style, "speed": np.array([speed], np.float32)}
        wave, durations = self._session.run(None, inputs)
        audio = soxr.resample(wave[0], _KOKORO_RATE, RATE)
        starts = np.concatenate([[0], np.cumsum(durations.ravel())]).astype(int) * _STEP
        cuts = [_quietest(audio, starts[end - 3], starts[end + 1]) for end in ends[:-1]]
        return list(np.split(audio, cuts))

    def _tokenise(self, ipa: str) -> list[int]:
        for pair, ligature in _LIGATURES.items():
            ipa = ipa.replace(pair, ligature)
        return [self._tokens[sign] for sign in ipa if sign in self._tokens]


def _quietest(audio: Audio, start: int, stop: int) -> int:
    window = 2 * _STEP
    energy = np.convolve(audio[start:stop] ** 2, np.ones(window), "valid")
    return start + int(energy.argmin()) + window // 2


def _voice_folder() -> Path:
    """The voices are published in the makers' npm package."""
    folder = WORK / "kokoro-js"
    if not folder.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        name = subprocess.check_output(["npm", "pack", _VOICES_PACKAGE], cwd=WORK, text=True)
        with tarfile.open(WORK / name.strip()) as archive:
            archive.extractall(folder, filter="data")
    return folder / "package" / "voices"
