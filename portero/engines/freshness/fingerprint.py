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

from portero.engines.freshness.harmonics import BAND, Harmonics
from portero.engines.spectra import moving_max

BINS = BAND[::2]
"""The bins that both formats keep."""

_FORMAT_1 = np.dtype([("frame", "<u2"), ("bits", "u1", len(BAND) // 8)])
_FORMAT_2 = np.dtype([("step", "u1"), ("bits", "u1", len(BINS) // 8)])
_MARK = b"\x02"
_MOMENTS, _APART = 112, 2
_UNDER_SYLLABLE, _UNDER_PEAK = 5, 7  # nats
_GAP = 100  # frames between two utterances of a history


def pack(harmonics: Harmonics) -> bytes:
    loudness = harmonics.loudness
    # Loudness counts mostly against the 300 ms around, so that a weak digit gets its share.
    standing = loudness - 0.7 * moving_max(loudness, 31) - 0.3 * loudness.max()
    standing[loudness < loudness.max() - _UNDER_PEAK] = -np.inf
    frames = np.argsort(-standing[::_APART], kind="stable")[:_MOMENTS] * _APART
    frames = np.sort(frames[standing[frames] > -_UNDER_SYLLABLE])
    return _MARK + _packed(frames, harmonics.ripple[frames][:, BINS] > 0)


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


@dataclass(frozen=True)
class History:
    """The moments of many fingerprints, still packed."""

    frames: NDArray[np.int_]
    """On one time line."""
    utterances: NDArray[np.int_]
    """The number of the fingerprint that each is from."""
    bits: NDArray[np.uint64]
    """One for each of `BINS`."""

    @classmethod
    def of(cls, fingerprints: Sequence[bytes]) -> Self:
        parts = [_in_format_2(each) for each in fingerprints]
        moments = np.frombuffer(b"".join(parts), _FORMAT_2)
        counts = [len(part) // _FORMAT_2.itemsize for part in parts]
        utterances = np.repeat(np.arange(len(parts)), counts)
        frames = np.cumsum(moments["step"], dtype=int) + _GAP * utterances
        return cls(frames, utterances, moments["bits"].view(np.uint64)[:, 0].copy())

    def near(
        self, frames: NDArray[np.int_], within: int
    ) -> tuple[NDArray[np.int_], NDArray[np.bool_]]:
        """A moment for each of these frames, and whether it is that near."""
        moments = np.searchsorted(self.frames[:-1], frames - within)
        return moments, np.abs(self.frames[moments] - frames) <= within

    def signs(self, moments: NDArray[np.int_], present: NDArray[np.bool_]) -> NDArray[np.int8]:
        """With a last axis for the bins: 1 or -1, and 0 for a moment that is not `present`."""
        signs = np.unpackbits(self.bits[moments][..., None].view(np.uint8), axis=-1).view(np.int8)
        signs += signs - 1
        signs[~present] = 0
        return signs


def _in_format_2(fingerprint: bytes) -> bytes:
    """Without the mark."""
    if fingerprint.startswith(_MARK):
        return fingerprint[len(_MARK) :]
    old = Moments.unpack(fingerprint)
    return _packed(old.frames, old.signs[:, ::2] > 0)


def _packed(frames: NDArray[np.int_], bits: NDArray[np.bool_]) -> bytes:
    moments = np.zeros(len(frames), _FORMAT_2)
    moments["step"] = np.minimum(np.diff(frames, prepend=frames[:1]), 255)
    moments["bits"] = np.packbits(bits, axis=1)
    return moments.tobytes()
