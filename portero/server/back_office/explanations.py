"""Why an attempt was denied, and what the help desk can do about it, in plain words."""

from dataclasses import dataclass
from typing import Literal

from portero.accounts.record import Details

# These choose the words alone, and no verdict rests on them. They are rules of thumb, not tuned.
_NOISY, _NOISIER = 15, 12  # dB of signal to noise; and dB below the enrolment's
_LITTLE_SPEECH = 2.5  # seconds

Remedy = Literal["code", "reset-pin", "add-occasion", "unlock", "suspend"]


@dataclass(frozen=True)
class Explanation:
    reason: str
    advice: str
    remedy: Remedy | None = None
    """The account's route that follows the advice."""


_ADD = "Once you have identified the owner, issue a code to add a recording"
_AGAIN = "Nothing is wrong with the account. They can call again."
_OF_THE_ACCOUNT = {
    "suspended": Explanation("The account was suspended.", "Refer the caller to the fraud team."),
    "watchlisted": Explanation(
        "The voice is like one on the watchlist.", "Refer the call to the fraud team."
    ),
    "no_account": Explanation("There is no such account.", "Check the number that they gave."),
    "not_enrolled": Explanation(
        "The account had not been enrolled.", "Issue a code to enrol with.", "code"
    ),
    "locked": Explanation(
        "The account was locked, after several failures.",
        "The lock lifts by itself within an hour. Unlock it once you have identified the owner.",
        "unlock",
    ),
    "verifier_missing": Explanation(
        "The server lacks the model that this voiceprint needs.",
        "Ask an administrator to run `portero doctor`.",
    ),
    "account_changed": Explanation("The account changed during the call.", _AGAIN),
    "code_guessed": Explanation(
        "Someone has tried many wrong codes.",
        "Issue a new code, and ask the owner whether it was they.",
    ),
    "replay": Explanation(
        "The audio had been heard before, so it may be a recording of the owner.",
        "Tell the fraud team. Suspend the account if the owner did not call.",
        "suspend",
    ),
}
_OF_THE_CALL = {
    "expired": Explanation("The random digits were answered too late.", _AGAIN),
    "abandoned": Explanation("The caller left before the verdict.", _AGAIN),
}


def explain(details: Details) -> Explanation | None:
    """Of several reasons, the one that matters most. None for a grant."""
    reasons = str(details.get("reason") or "").split()
    first = next((each for name, each in _OF_THE_ACCOUNT.items() if name in reasons), None)
    last = next((each for name, each in _OF_THE_CALL.items() if name in reasons), None)
    return first or _of_pin_and_voice(reasons, details) or last


def _of_pin_and_voice(reasons: list[str], details: Details) -> Explanation | None:
    wrong_pin, wrong_voice = "wrong_pin" in reasons, "wrong_voice" in reasons
    in_doubt, line = "voice_in_doubt" in reasons, _of_the_line(details)
    if wrong_pin and wrong_voice:
        return Explanation(
            "Neither the PIN nor the voice matched.",
            "Probably someone else, or a slip in the account number. It costs the owner nothing.",
        )
    if wrong_pin:
        return Explanation(
            "The PIN was wrong, or was misheard"
            + (", and the voice was in doubt." if in_doubt else ". The voice matched."),
            "If the owner has forgotten it, issue a code for a new PIN.",
            "reset-pin",
        )
    if wrong_voice:
        reason = f"The PIN was right, but the voice did not match. {line.reason if line else ''}"
        return Explanation(
            reason.strip(),
            "Someone else may know the PIN. Ask the owner whether they called; if not, suspend the"
            " account.",
            "suspend",
        )
    if in_doubt and "abandoned" not in reasons:
        line = line or Explanation("", f"If it happens again: {_ADD.lower()}.", "add-occasion")
        reason = f"The PIN was right, but the voice was not a sure match. {line.reason}"
        return Explanation(reason.strip(), line.advice, line.remedy)
    return None


def _of_the_line(details: Details) -> Explanation | None:
    snr, usual, speech = map(details.get, ("snr", "enrolment_snr", "speech_seconds"))
    quieter = "Ask them to call from a quieter place, without the loudspeaker."
    if isinstance(snr, int | float) and snr < _NOISY:
        return Explanation("The line was very noisy.", quieter)
    if details.get("other_phone"):
        return Explanation(
            "The call came from a different phone from the enrolment's.",
            f"{_ADD} from that phone.",
            "add-occasion",
        )
    if isinstance(snr, int | float) and isinstance(usual, int | float) and snr < usual - _NOISIER:
        return Explanation("The line was much noisier than at the enrolment.", quieter)
    if isinstance(speech, int | float) and speech < _LITTLE_SPEECH:
        return Explanation("There was little speech to judge by.", "Ask them to speak more slowly.")
    return None
