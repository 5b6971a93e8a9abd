"""A call, told as a conversation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from portero.accounts.journal.calls import OutlineEntry
from portero.accounts.record import Details
from portero.auth.fusion import Reason
from portero.codecs.audio import Seconds
from portero.config.settings import DialogueSettings
from portero.dialogs import actions
from portero.dialogs.captions import caption
from portero.dialogs.events import Found, Heard, Keyed, Signal
from portero.errors import PorteroError
from portero.ivr.call import TimelineEntry

REASONS = {
    Reason.NO_ACCOUNT: "there is no such account",
    Reason.NOT_ENROLLED: "the account is not enrolled",
    Reason.SUSPENDED: "the account is suspended",
    Reason.WATCHLISTED: "the voice is on the watchlist",
    Reason.LOCKED: "the account is locked",
    Reason.VERIFIER_MISSING: "the account needs a verifier that is missing",
    Reason.WRONG_PIN: "wrong PIN",
    Reason.WRONG_VOICE: "wrong voice",
    Reason.VOICE_IN_DOUBT: "the voice stayed in doubt",
    Reason.REUSED_AUDIO: "audio that was heard before",
    Reason.EXPIRED: "the random digits were answered too late",
    Reason.ABANDONED: "the caller left before the verdict",
    Reason.ACCOUNT_CHANGED: "the account changed during the call",
}
_SIGNALS = {
    Signal.SILENCE: "(silence)",
    Signal.RESTART: "(starts again)",
    Signal.CORRECTED: "(corrects the PIN)",
    Signal.HANG_UP: "(hangs up)",
}
_TASKS = {
    actions.FindName: ("name found", "name not found"),
    actions.CheckCode: ("code accepted", "code refused"),
    actions.RefuseConsent: ("consent refused", ""),
    actions.KeepName: ("", ""),
    actions.CheckTake: ("", "unlike the voice so far"),
    actions.Enrol: ("enrolment stored", "enrolment not stored"),
    actions.ChangePin: ("new PIN stored", "new PIN not stored"),
    actions.Erase: ("voiceprint erased", ""),
    actions.Transfer: ("transferred", "transfer failed"),
}
_OUTLINED = {
    **{str(signal): text for signal, text in _SIGNALS.items()},
    "keyed": "presses keys",
    "heard": "speaks",
    "no_number": "says something that is no number",
}
_MENUS = ("language", "menu", "consent", "change_menu", "confirm_erase")


@dataclass(frozen=True)
class TranscriptLine:
    time: Seconds
    who: Literal["portero", "caller", "verdict"]
    text: str

    def __str__(self) -> str:
        return f"{self.time:6.1f}  {'' if self.who == 'verdict' else self.who:8} {self.text}"


def transcript(
    timeline: Sequence[TimelineEntry], rules: DialogueSettings, *, reveal: bool
) -> Iterator[TranscriptLine]:
    """Unless `reveal`, what the caller said and keyed is left out, apart from choices at menus."""
    for entry in timeline:
        action, event = entry.action, entry.event
        if isinstance(action, actions.Say | actions.Ask):
            yield TranscriptLine(entry.start, "portero", caption(action.prompts, rules))
        if isinstance(action, actions.Ask) or event is Signal.HANG_UP:
            yield TranscriptLine(
                entry.end, "caller", _answer(entry, reveal or entry.step in _MENUS)
            )
        elif isinstance(action, actions.Verify):
            yield TranscriptLine(
                entry.end, "verdict", f"[{verdict_of(entry)}: {why(entry.details)}]"
            )
        elif not isinstance(action, actions.Say | actions.HangUp):
            went = isinstance(event, Found) or event is not Signal.REFUSED
            if text := _TASKS[type(action)][0 if went else 1]:
                yield TranscriptLine(entry.end, "verdict", f"[{text}]")


def outline_transcript(
    outline: Sequence[OutlineEntry], language: str, rules: DialogueSettings
) -> Iterator[TranscriptLine]:
    """From what the journal keeps of a call. The prompts are in today's words."""
    tasks = {task.__name__: texts for task, texts in _TASKS.items()}
    for time, step, kind, text in outline:
        first, _, rest = text.partition(" ")
        if kind == "portero":
            yield TranscriptLine(time, "portero", _caption(step, text, language, rules))
        elif kind == "verdict":
            details: Details = {"reason": rest}
            told = f"{_verdict(first, details)}: {why(details)}".removesuffix(": ")
            yield TranscriptLine(time, "verdict", f"[{told}]")
        elif kind == "caller" and text not in (Signal.DONE, Signal.REFUSED):
            said = "says a name" if (step, text) == ("name", "no_number") else _OUTLINED.get(text)
            yield TranscriptLine(time, "caller", said or f"({text})")
        else:
            task, event = (first, rest) if kind == "task" else ("Transfer", text)
            if told := tasks.get(task, ("", ""))[event == Signal.REFUSED]:
                yield TranscriptLine(time, "verdict", f"[{told}]")


def _caption(step: str, ids: str, language: str, rules: DialogueSettings) -> str:
    if step == "language":
        return "(the language menu)"
    try:
        return caption((actions.Prompt(language, each) for each in ids.split()), rules)
    except PorteroError:  # the site no longer has that language
        return ids


def verdict_of(entry: TimelineEntry) -> str:
    return _verdict(str(entry.event), entry.details)


def _verdict(event: str, details: Details) -> str:
    """Until the last digits, a caller who has failed is told no more than one who is in doubt."""
    if event != Signal.DOUBT:
        return event
    return "doubt" if details.get("reason") in ("", Reason.VOICE_IN_DOUBT) else "not yet told"


def why(details: Details) -> str:
    parts = [REASONS[Reason(reason)] for reason in str(details.get("reason") or "").split()]
    if details.get("pin_score") is not None:
        parts.append(f"PIN score {details['pin_score']:+.1f}")
    if details.get("llr") is not None:
        parts.append(
            f"voice {details['llr']:+.1f} against a threshold of {details['threshold']:.1f}"
        )
    return "; ".join(parts)


def _answer(entry: TimelineEntry, reveal: bool) -> str:
    match entry.event:
        case Keyed(keys):
            return f"keys {keys or '#'}" if reveal else f"keys {len(keys)} digits"
        case Heard(readings=()):
            return "says something that is no number" if entry.step != "name" else "says a name"
        case Heard(readings=(best, *_)):
            return f"says {' '.join(best)}" if reveal else f"says {len(best)} digits"
        case Signal() as signal:
            return _SIGNALS[signal]
    return ""
