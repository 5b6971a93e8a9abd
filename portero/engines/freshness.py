"""The replay guard: has this very utterance been heard before?

Nobody says a thing twice with the same pitch at the same instants. Where the harmonics lie, from
moment to moment, survives codecs, noise and rooms; so that is what a fingerprint keeps, one bit
for each frequency in the loudest moments. The words cannot be rebuilt from it: it lacks the
spectrum's envelope.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from portero.codecs.audio import Audio
from portero.engines.activity import speech_in
from portero.engines.spectra import Floats, power_spectra

# The likeness above which two utterances are one, at two signal-to-noise ratios: noise lowers
# that of copies and of honest takes alike. Set on the tuning speakers.
_SNRS, _SAME = (14, 24), (0.105, 0.19)

_WINDOW = np.hanning(512).astype(np.float32)
_BINS = slice(20, 148)  # 310 to 2,300 Hz
_WIDTH = _BINS.stop - _BINS.start
_ENVELOPE = 7  # bins
_AROUND = slice(_BINS.start - _ENVELOPE // 2, _BINS.stop + _ENVELOPE // 2)
_ABOVE_NOISE = 1.5  # nats
_MOMENTS, _PARTS, _WORST = 30, 6, 4
_APART = 3  # frames of 10 ms
_ASIDE = 5  # frames
_MOMENT = np.dtype([("frame", "<u2"), ("bits", "u1", _WIDTH // 8)])


class Fingerprinter:
    def __init__(self, audio: Audio) -> None:
        self._same = float(np.interp(speech_in(audio).snr, _SNRS, _SAME))
        power = power_spectra(audio, _WINDOW, 512)
        self._loudness = power[:, _BINS].sum(axis=1)
        logs = np.log(power + 1e-12)
        envelope = sliding_window_view(logs[:, _AROUND], _ENVELOPE, axis=1).mean(axis=2)
        ripple = logs[:, _BINS] - envelope
        # What stays the same throughout is the line's, or a monotone's, and not this utterance's.
        loud = self._loudness >= np.percentile(self._loudness, 60)
        ripple = np.clip(ripple - ripple[loud].mean(axis=0), -2, 2)
        # Where the noise is as strong as the voice, the ripple is the noise's.
        noise = np.maximum(np.percentile(envelope, 40, axis=0) + _ABOVE_NOISE, envelope.max() - 11)
        ripple /= 1 + np.exp(noise - envelope)
        self._ripple: Floats = ripple / np.sqrt(np.mean(ripple**2, axis=1, keepdims=True) + 1e-9)

    def fingerprint(self) -> bytes:
        frames = np.sort(np.argsort(-self._loudness[::_APART])[:_MOMENTS]) * _APART
        moments = np.zeros(len(frames), _MOMENT)
        moments["frame"], moments["bits"] = (
            frames - frames[0],
            np.packbits(self._ripple[frames] > 0, 1),
        )
        return moments.tobytes()

    def repeats(self, fingerprints: Sequence[bytes]) -> bool:
        return any(self._likeness(fingerprint) > self._same for fingerprint in fingerprints)

    def _likeness(self, fingerprint: bytes) -> float:
        """At the best alignment: 0 by chance, and over 0.5 for a perfect copy."""
        moments = np.frombuffer(fingerprint, _MOMENT)
        signs = np.unpackbits(moments["bits"], axis=1).astype(np.float32) * 2 - 1
        frames, span = moments["frame"].astype(int), int(moments["frame"][-1])
        agreement = np.zeros((len(frames), len(self._ripple) + 2 * span), np.float32)
        agreement[:, span : span + len(self._ripple)] = signs @ self._ripple.T / _WIDTH
        aligned = sliding_window_view(agreement, len(self._ripple) + span, axis=1)
        aligned = aligned[np.arange(len(frames)), frames]
        # An honest take can match an old one in a digit or two, or at a steady pitch. A copy
        # matches all the way through, and less well when it is out of step.
        at = int(aligned.sum(axis=0).argmax())
        aside = aligned.take([at - _ASIDE, at + _ASIDE], axis=1, mode="wrap").max(axis=1, initial=0)
        best = np.resize(aligned[:, at] - 0.3 * aside, _MOMENTS)
        return float(np.sort(best.reshape(_PARTS, -1).mean(axis=1))[:_WORST].mean())
