"""Keys sent as tones (DTMF)."""

from collections.abc import Iterable

import numpy as np

from portero.codecs.audio import FRAME, RATE, Audio, Seconds

_ROWS, _COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477)
KEYS = "123456789*0#"

_ANGLES = 2 * np.pi * np.outer(_ROWS + _COLUMNS, np.arange(FRAME)) / RATE
_PROBES = np.exp(1j * _ANGLES).astype(np.complex64) / np.sqrt(FRAME / 2)
_QUIETEST = FRAME * 10 ** (-45 / 10)
_PURITY = 0.72  # the share of a frame's energy in the two tones; GSM leaves about 0.9
_TWIST = 10  # the most that one tone's energy may exceed the other's


def chord(hertz: Iterable[float], seconds: Seconds) -> Audio:
    time = np.arange(round(seconds * RATE)) / RATE
    waves: Audio = np.sin(2 * np.pi * np.outer(time, list(hertz))).sum(axis=1, dtype=np.float32)
    return waves * np.float32(0.15)


def tone(key: str, seconds: Seconds = 0.1) -> Audio:
    row, column = divmod(KEYS.index(key), 3)
    return chord([_ROWS[row], _COLUMNS[column]], seconds)


def key_in(frame: Audio) -> str | None:
    """The key whose two tones fill this frame, if any."""
    energy = float(frame.dot(frame))
    if energy < _QUIETEST:
        return None
    shares = [abs(each) ** 2 / energy for each in _PROBES.dot(frame).tolist()]
    low, high = max(shares[:4]), max(shares[4:])
    if low + high < _PURITY or max(low, high) > _TWIST * min(low, high):
        return None
    return KEYS[3 * shares.index(low) + shares.index(high, 4) - 4]


class ToneDetector:
    """One key for each press. A tone must fill two frames, and may drop out for one."""

    def __init__(self) -> None:
        self._held: str | None = None
        self._last: str | None = None

    @property
    def sounding(self) -> bool:
        return self._held is not None

    def __call__(self, frame: Audio) -> str | None:
        key = key_in(frame)
        changed = key == self._last and key != self._held
        self._last = key
        if changed:
            self._held = key
        return key if changed else None
