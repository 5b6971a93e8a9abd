"""Compares an utterance with a stored one from end to end.

This finds copies that a room or noise has left too faint to know a syllable at a time.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from portero.codecs.audio import Audio
from portero.engines.activity import speech_in
from portero.engines.freshness.fingerprint import Moments
from portero.engines.freshness.harmonics import BAND, Harmonics, sampled
from portero.engines.freshness.products import products
from portero.engines.spectra import Floats

# The likeness above which two utterances are one, at two signal-to-noise ratios: noise lowers
# that of copies and of honest takes alike. Set on the tuning speakers.
_SNRS, _SAME = (14, 24), (0.105, 0.19)

_FEWEST, _MOST = 24, 54  # moments; a word or two can match by chance, and is left to `syllables`
_PARTS, _WORST = 6, 4
_ASIDE = 5  # frames


def is_copy(harmonics: Harmonics, stored: Sequence[Moments], audio: Audio) -> bool:
    best = max(likenesses(harmonics, stored), default=0)
    return best > min(_SAME) and best > float(np.interp(speech_in(audio).snr, _SNRS, _SAME))


def likenesses(harmonics: Harmonics, stored: Sequence[Moments]) -> Iterator[float]:
    """At the best alignment: 0 by chance, and over 0.5 for a perfect copy."""
    ripples = {
        bins: sampled(harmonics.ripple, BAND[:: len(BAND) // bins])
        for bins in {each.signs.shape[1] for each in stored}
    }
    for each in stored:
        if len(each.frames) >= _FEWEST:
            agreement = products(ripples[each.signs.shape[1]], each.signs)
            yield _likeness(agreement.T, each.frames, harmonics.loudness)


def _likeness(agreement: Floats, frames: NDArray[np.int_], loudness: Floats) -> float:
    """`agreement` has a row for each stored moment, and a column for each of our frames."""
    (count, length), span = agreement.shape, int(frames[-1])
    aligned = np.zeros((count, length + span), np.float32)
    places = sliding_window_view(aligned, length, axis=1, writeable=True)
    places[range(count), span - frames] = agreement
    # An honest take can match an old one in a digit or two, or at a steady pitch. A copy
    # matches all the way through, and less well when it is out of step.
    at = int(aligned.sum(axis=0).argmax())
    aside = aligned.take([at - _ASIDE, at + _ASIDE], axis=1, mode="wrap").max(axis=1, initial=0)
    # Noise spares the loudest moments. Those that fall outside the utterance count against it.
    outside = np.full(span, np.inf)
    loudest = np.argsort(-np.concatenate([outside, loudness, outside])[at + frames])[:_MOST]
    best = (aligned[:, at] - 0.3 * aside)[np.sort(loudest)]
    parts = sorted(part.sum() / len(part) for part in np.array_split(best, _PARTS))
    return float(sum(parts[:_WORST]) / _WORST)
