"""The GSM full-rate encoder of libsndfile. PyAV has only the decoder."""

import io

import numpy as np
import soundfile

from portero.codecs.audio import RATE, Audio, to_pcm


class GsmEncoder:
    def __init__(self) -> None:
        self._output = io.BytesIO()
        self._file = soundfile.SoundFile(self._output, "w", RATE, 1, "GSM610", format="RAW")

    def __call__(self, audio: Audio) -> list[bytes]:
        self._file.write(np.frombuffer(to_pcm(audio), "<i2"))
        packet = self._output.getvalue()
        self._output.seek(0)
        self._output.truncate()
        return [packet]

    def __del__(self) -> None:
        self._file.close()  # before the buffer that it writes to goes
