"""libbcg729, the optional G.729 library. SIP workers load this, so it imports nothing heavy."""

import ctypes
import ctypes.util
import functools
import weakref

from portero.errors import PorteroError

PCM_BYTES, FRAME_BYTES = 160, 10  # in 10 ms


@functools.cache
def library() -> ctypes.CDLL:
    name = ctypes.util.find_library("bcg729")
    if name is None:
        raise PorteroError("G.729 needs libbcg729; on Debian, run: sudo apt install libbcg729-0")
    loaded = ctypes.CDLL(name)
    loaded.initBcg729EncoderChannel.restype = ctypes.c_void_p
    loaded.initBcg729DecoderChannel.restype = ctypes.c_void_p
    return loaded


class G729:
    """Both directions of one stream, without annex B."""

    def __init__(self) -> None:
        self._encoder = ctypes.c_void_p(library().initBcg729EncoderChannel(False))
        self._decoder = ctypes.c_void_p(library().initBcg729DecoderChannel())
        weakref.finalize(self, library().closeBcg729EncoderChannel, self._encoder)
        weakref.finalize(self, library().closeBcg729DecoderChannel, self._decoder)

    def encode(self, pcm: bytes) -> bytes:
        frames, size = [], ctypes.c_uint8()
        for start in range(0, len(pcm) - PCM_BYTES + 1, PCM_BYTES):
            bits = ctypes.create_string_buffer(FRAME_BYTES)
            library().bcg729Encoder(
                self._encoder, pcm[start:][:PCM_BYTES], bits, ctypes.byref(size)
            )
            frames.append(bits.raw)
        return b"".join(frames)

    def decode(self, frame: bytes | None) -> bytes:
        """None is a frame that was lost."""
        pcm, bits = ctypes.create_string_buffer(PCM_BYTES), (frame or b"").ljust(FRAME_BYTES, b"\0")
        library().bcg729Decoder(self._decoder, bits, FRAME_BYTES, frame is None, 0, 0, pcm)
        return pcm.raw
