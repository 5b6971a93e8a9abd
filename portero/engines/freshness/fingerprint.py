"""What is stored of an utterance: a few bytes for each of its loudest moments.

Format 1: up to 30 moments, 30 ms apart or more. Each is its frame number, of which the first is 0,
and the sign of the ripple in every bin of the band.
Format 2: the byte 2, then up to 112 moments, 20 ms apart or more. Each is the frames since the
last, and the sign in every second bin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from portero.engines.freshness.harmonics import BAND, Harmonics

BINS = BAND[::2]
"""The bins that both formats keep."""
SPACING = 1 << 17
"""More frames than a fingerprint can span."""

_FORMAT_1 = np.dtype([("frame", "<u2"), ("bits", "u1", len(BAND) // 8)])
_FORMAT_2 = np.dtype([("step", "u1"), ("bits", "u1", len(BINS) // 8)])
_MARK = b"\x02"
_MOMENTS, _APART = 112, 2
_UNDER_SYLLABLE, _UNDER_PEAK = 5, 7  # nats


def pack(harmonics: Harmonics) -> bytes:
    loudness = harmonics.loudness
    # Loudness counts mostly against the 300 ms around, so that a weak digit gets its share.
    standing = loudness - 0.7 * maximum_filter1d(loudness, 31) - 0.3 * loudness.max()
    standing[loudness < loudness.max() - _UNDER_PEAK] = -np.inf
    frames = np.argsort(-standing[::_APART], kind="stable")[:_MOMENTS] * _APART
    frames = np.sort(frames[standing[frames] > -_UNDER_SYLLABLE])
    moments = np.zeros(len(frames), _FORMAT_2)
    moments["step"] = np.minimum(np.diff(frames, prepend=frames[:1]), 255)
    moments["bits"] = np.packbits(harmonics.ripple[frames][:, BINS] > 0, axis=1)
    return _MARK + moments.tobytes()


@dataclass(frozen=True)
class Moments:
    frames: NDArray[np.int_]
    signs: NDArray[np.int8]
    """1 or -1: a row for each moment, and a column for each bin that the format keeps."""

    @classmethod
    def unpack(cls, fingerprint: bytes) -> Self:
        if fingerprint.startswith(_MARK):
            moments = np.frombuffer(fingerprint, _FORMAT_2, offset=len(_MARK))
            frames = np.cumsum(moments["step"], dtype=int)
        else:
            moments = np.frombuffer(fingerprint, _FORMAT_1)
            frames = moments["frame"].astype(int)
        return cls(frames, np.unpackbits(moments["bits"], axis=1).view(np.int8) * 2 - 1)

    @classmethod
    def joined(cls, several: Sequence[Self]) -> Self:
        """On one time line, where `frames // SPACING` says which utterance a moment is from."""
        return cls(
            np.concatenate([each.frames + index * SPACING for index, each in enumerate(several)]),
            np.concatenate(
                [each.signs[:, :: each.signs.shape[1] // len(BINS)] for each in several]
            ),
        )
