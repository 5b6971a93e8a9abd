"""Any audio file or capture, as the caller's side of a call and perhaps Portero's."""

import functools
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from portero.auth.call_info import CallInfo
from portero.codecs import files
from portero.codecs.audio import RATE, Audio, Seconds, silence, speech_level
from portero.codecs.files import Side
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Prompt
from portero.errors import PorteroError
from portero.ivr.lines.line import Key
from portero.ivr.prompts import Prompts
from portero.replay.spotter import Spotter

# The first bytes of pcapng, and of pcap in microseconds and nanoseconds in either byte order.
_CAPTURES = ("0a0d0d0a", "a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1")
_COMMON_PROMPTS = "language menu ask_account ask_pin repeat say_new_pin say_again granted"


@dataclass(frozen=True)
class RecordedCall:
    caller: Audio
    other: Audio = field(default_factory=lambda: silence(0))
    keys: list[tuple[Seconds, Key]] = field(default_factory=list)
    info: CallInfo = field(default_factory=lambda: CallInfo("replay"))


def read_call(
    path: Path, side: Side | None = None, call: int | None = None, *, cut: bool = False
) -> RecordedCall:
    """A file over ten minutes is refused or, if `cut`, read no further."""
    if _is_capture(path):
        return _captured(path, call)
    sides = files.read_sides(path, cut=cut)
    left, right = sides[0], sides[-1]
    if len(sides) == 1 or (side is None and not files.differ(left, right)):
        return RecordedCall(left)
    side = side or _callers_side(path, left, right)
    return RecordedCall(left, right) if side == "left" else RecordedCall(right, left)


def _is_capture(path: Path) -> bool:
    with suppress(OSError):  # reading it as audio will report the error
        if path.is_file():  # a pipe would lose these bytes
            with path.open("rb") as file:
                return file.read(4).hex() in _CAPTURES
    return False


def _callers_side(path: Path, left: Audio, right: Audio) -> Side:
    for is_other in (lambda audio: speech_level(audio) < -70, _has_prompts):
        if (verdicts := (is_other(left), is_other(right))).count(True) == 1:
            return "right" if verdicts[0] else "left"
    raise files.two_sides(path)


def _has_prompts(audio: Audio) -> bool:
    loud = speech_level(audio) > -32  # an echo of them is not
    return loud and bool(_spotter()(audio[: 60 * RATE]))


@functools.cache
def _spotter() -> Spotter:
    rules = DialogueSettings()
    return Spotter(
        Prompts(rules),
        [Prompt(code, id) for code in rules.languages for id in _COMMON_PROMPTS.split()],
    )


def _captured(path: Path, number: int | None) -> RecordedCall:
    from portero.codecs import capture  # slow to import

    calls = capture.calls(path)
    if not 1 <= (number or len(calls) == 1) <= len(calls):
        listed = "; ".join(
            f"{n}: {c.caller or c.id!r} to {c.dialled or '?'!r}"
            for n, c in enumerate(calls[:20], 1)
        )
        raise PorteroError(
            f"{path}: has {len(calls)} calls; recognize and replay pick one by --call ({listed})"
        )
    chosen = calls[(number or 1) - 1]
    media = capture.media(path, chosen)
    keys = [(time, Key(key, "info" if by_info else "rtp")) for time, key, by_info in media.keys]
    return RecordedCall(
        media.caller, media.other, keys, CallInfo("replay", chosen.dialled, chosen.caller)
    )
