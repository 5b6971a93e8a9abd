"""Compares an utterance with a stored one from end to end.

This finds copies that a room or noise has left too faint to know a syllable at a time.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from portero.codecs.audio import Decibels
from portero.engines.freshness.fingerprint import Moments
from portero.engines.freshness.harmonics import BAND, Harmonics, sampled

# The likeness above which two utterances are one, at two signal-to-noise ratios: noise lowers
# that of copies and of honest takes alike. Set on the tuning speakers.
_SNRS, _SAME = (14, 24), (0.105, 0.19)

_FEWEST, _MOST = 24, 54  # moments; a word or two can match by chance, and is left to `syllables`
_PARTS, _WORST = 6, 4
_ASIDE = 5  # frames


def is_copy(harmonics: Harmonics, stored: Moments, snr: Decibels) -> bool:
    same = float(np.interp(snr, _SNRS, _SAME))
    return len(stored.frames) >= _FEWEST and likeness(harmonics, stored) > same


def likeness(harmonics: Harmonics, stored: Moments) -> float:
    """At the best alignment: 0 by chance, and over 0.5 for a perfect copy."""
    ripple = sampled(harmonics.ripple, BAND[:: len(BAND) // stored.signs.shape[1]])
    frames, span = stored.frames, int(stored.frames[-1])
    agreement = np.pad(stored.signs @ ripple.T, ((0, 0), (span, span)))
    aligned = sliding_window_view(agreement, len(ripple) + span, axis=1)
    aligned = aligned[np.arange(len(frames)), frames]
    # An honest take can match an old one in a digit or two, or at a steady pitch. A copy
    # matches all the way through, and less well when it is out of step.
    at = int(aligned.sum(axis=0).argmax())
    aside = aligned.take([at - _ASIDE, at + _ASIDE], axis=1, mode="wrap").max(axis=1, initial=0)
    # Noise spares the loudest moments. Those that fall outside the utterance count against it.
    loudness = np.pad(harmonics.loudness, span, constant_values=np.inf)[at + frames]
    loudest = np.sort(np.argsort(-loudness)[:_MOST])
    best = (aligned[:, at] - 0.3 * aside)[loudest]
    parts = sorted(part.mean() for part in np.array_split(best, _PARTS))
    return float(np.mean(parts[:_WORST]))
