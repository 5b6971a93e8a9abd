"""Telling enrolled callers apart by their spoken names, as strings of phones."""

from collections.abc import Mapping, Sequence

import numpy as np

from portero.engines.recognition.phones import BLANK
from portero.engines.recognition.recogniser import best_phones
from portero.engines.spectra import Floats

MOST = 100
"""With more names than this at a site, callers are asked for their number."""

# In nats.
_UNLIKELIEST = 6.0
_WORST_FIT = 11.0  # under two wrong phones: another family name is at least that far off
_LEAD = 4.0


def spelling(posteriors: Floats) -> bytes:
    """How a name is kept."""
    return bytes(best_phones(posteriors))


def identify(posteriors: Floats, names: Mapping[str, bytes]) -> str | None:
    """The key of the name that was said, unless it is unknown or close to another."""
    if not 0 < len(names) <= MOST or not posteriors.size:
        return None
    keys = list(names)
    costs = _costs(posteriors, [names[key] for key in keys])
    best, *others = np.argsort(costs)
    fits = costs[best] <= _WORST_FIT
    return keys[best] if fits and (not others or costs[others[0]] - costs[best] >= _LEAD) else None


def _costs(posteriors: Floats, names: Sequence[bytes]) -> Floats:
    """The Viterbi cost of every name at once."""
    frames = np.minimum(posteriors.max(axis=1, keepdims=True) - posteriors, _UNLIKELIEST)
    states = np.full((len(names), 2 * max(map(len, names)) + 1), BLANK)
    for row, name in zip(states, names, strict=True):
        row[1 : 2 * len(name) : 2] = list(name)
    costs = np.full(states.shape, np.inf, np.float32)
    costs[:, 0] = 0
    for frame in frames:
        reached = costs.copy()
        reached[:, 1:] = np.minimum(reached[:, 1:], costs[:, :-1])
        reached[:, 3::2] = np.minimum(reached[:, 3::2], costs[:, 1:-2:2])
        costs = reached + frame[states]
    rows, ends = np.arange(len(names)), np.array([2 * len(name) for name in names])
    lowest: Floats = np.minimum(costs[rows, ends], costs[rows, ends - 1])
    return lowest
