"""The codecs that FFmpeg has, in-process through PyAV."""

from collections.abc import Iterable

import av
import numpy as np

from portero.codecs.audio import RATE, Audio
from portero.errors import PorteroError

NO_AUDIO: Audio = np.zeros(0, np.float32)


def frame_of(audio: Audio) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio[None]), "flt", "mono")
    frame.sample_rate = RATE
    return frame


def joined(frames: Iterable[av.AudioFrame]) -> Audio:
    """The samples of mono float frames."""
    return np.concatenate([NO_AUDIO, *(f.to_ndarray()[0] for f in frames)])


class Encoder:
    def __init__(self, name: str, bit_rate: int = 0, rate: int = RATE, size: int = 1500) -> None:
        """`size` is the most bytes in a packet, for a codec that FFmpeg runs in long blocks."""
        try:
            context = av.AudioCodecContext.create(name, "w")
        except ValueError:
            raise PorteroError(
                f"this PyAV cannot encode {name}; run: pip install av==18.1.0"
            ) from None
        assert isinstance(context, av.AudioCodecContext)
        context.sample_rate, context.layout, context.format = rate, "mono", "s16"
        context.bit_rate = bit_rate
        self._context, self._size = context, size

    def __call__(self, audio: Audio) -> list[bytes]:
        return [
            block[at : at + self._size]
            for block in map(bytes, self._context.encode(frame_of(audio)))
            for at in range(0, len(block), self._size)
        ]


class Decoder:
    def __init__(self, name: str, rate: int = RATE, bits: int = 0) -> None:
        context = av.AudioCodecContext.create(name, "r")
        assert isinstance(context, av.AudioCodecContext)
        context.sample_rate, context.layout = rate, "mono"
        if bits:
            context.options = {"bits_per_coded_sample": str(bits)}
        self._context = context
        self._resampler = av.AudioResampler("flt", "mono", RATE)

    def __call__(self, packet: bytes) -> Audio:
        try:
            decoded = self._context.decode(av.Packet(packet))
        except av.InvalidDataError:
            return NO_AUDIO  # a damaged packet, or comfort noise: as good as lost
        return joined(out for frame in decoded for out in self._resampler.resample(frame))
