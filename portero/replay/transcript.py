"""A call, told as a conversation."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from portero.accounts.record import Details
from portero.codecs.audio import Seconds
from portero.config.settings import DialogueSettings
from portero.dialogs import actions
from portero.dialogs.events import Found, Heard, Keyed, Signal
from portero.ivr.call import TimelineEntry
from portero.ivr.prompts import DIGITS, text_of

REASONS = {
    "no_account": "there is no such account",
    "not_enrolled": "the account is not enrolled",
    "locked": "the account is locked",
    "verifier_missing": "the account needs a verifier that is missing",
    "wrong_pin": "wrong PIN",
    "wrong_voice": "wrong voice",
    "voice_in_doubt": "the voice stayed in doubt",
    "replay": "a recording, heard before",
    "account_changed": "the account changed during the call",
}
_SIGNALS = {
    Signal.SILENCE: "(silence)",
    Signal.RESTART: "(starts again)",
    Signal.HANG_UP: "(hangs up)",
}
_TASKS = {
    actions.FindName: ("name found", "name not found"),
    actions.CheckCode: ("code accepted", "code refused"),
    actions.CheckTake: ("", "unlike the voice so far"),
    actions.Enrol: ("enrolment stored", "enrolment not stored"),
    actions.ChangePin: ("new PIN stored", "new PIN not stored"),
    actions.Erase: ("voiceprint erased", ""),
    actions.Transfer: ("transferred", "transfer failed"),
}
_MENUS = ("language", "menu", "consent", "change_menu", "confirm_erase")


class TranscriptLine(NamedTuple):
    time: Seconds
    who: Literal["portero", "caller", "verdict"]
    text: str

    def __str__(self) -> str:
        return f"{self.time:6.1f}  {'' if self.who == 'verdict' else self.who:8} {self.text}"


def transcript(
    timeline: Sequence[TimelineEntry], rules: DialogueSettings, *, reveal: bool
) -> Iterator[TranscriptLine]:
    """Unless `reveal`, what the caller said and keyed is left out, apart from choices at menus."""
    for moment in timeline:
        action, event = moment.action, moment.event
        if isinstance(action, actions.Say | actions.Ask):
            yield TranscriptLine(moment.start, "portero", spoken(action.prompts, rules))
        if isinstance(action, actions.Ask) or event is Signal.HANG_UP:
            yield TranscriptLine(
                moment.end, "caller", _answer(moment, reveal or moment.state in _MENUS)
            )
        elif isinstance(action, actions.Verify):
            told = (
                "not yet told" if event is Signal.DOUBT and moment.details.get("reason") else event
            )
            yield TranscriptLine(moment.end, "verdict", f"[{told}: {why(moment.details)}]")
        elif not isinstance(action, actions.Say | actions.HangUp):
            went = isinstance(event, Found) or event is not Signal.REFUSED
            if text := _TASKS[type(action)][0 if went else 1]:
                yield TranscriptLine(moment.end, "verdict", f"[{text}]")


def spoken(prompts: Sequence[actions.Prompt], rules: DialogueSettings) -> str:
    return " ".join(p.id[-1] if p.id in DIGITS else text_of(p, rules) for p in prompts)


def why(details: Details) -> str:
    parts = [REASONS[reason] for reason in str(details.get("reason") or "").split()]
    if details.get("pin_score") is not None:
        parts.append(f"PIN score {details['pin_score']:+.1f}")
    if details.get("llr") is not None:
        parts.append(
            f"voice {details['llr']:+.1f} against a threshold of {details['threshold']:.1f}"
        )
    return "; ".join(parts)


def _answer(moment: TimelineEntry, reveal: bool) -> str:
    match moment.event:
        case Keyed(keys):
            return f"keys {keys or '#'}" if reveal else f"keys {len(keys)} digits"
        case Heard(readings=()):
            return "says something that is no number" if moment.state != "name" else "says a name"
        case Heard(readings=(best, *_)):
            return f"says {' '.join(best)}" if reveal else f"says {len(best)} digits"
        case Signal() as signal:
            return _SIGNALS[signal]
    return ""
