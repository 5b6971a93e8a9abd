"""Replays a file of either kind, and says what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from portero.accounts.repository import AccountRepository, Transaction
from portero.auth.evidence import Engines
from portero.codecs.audio import Audio, duration, from_pcm
from portero.codecs.files import LONGEST, Side
from portero.config.settings import DialogueSettings, Settings
from portero.config.sources import overridden
from portero.dialogs.actions import Ask, CheckCode, Verify
from portero.dialogs.events import Signal
from portero.dialogs.state import Outcome
from portero.errors import PorteroError
from portero.ivr.call import CallResult
from portero.replay import foreign, own
from portero.replay.recorded_call import read_call
from portero.replay.recording import SUFFIX, Recording
from portero.replay.transcript import why


@dataclass(frozen=True)
class Replayed:
    call: CallResult
    audio: Audio
    rules: DialogueSettings
    notes: list[str]


def replay(
    path: Path,
    repository: AccountRepository,
    settings: Settings,
    changes: Mapping[str, object],
    account: str = "",
    side: Side | None = None,
    which: int | None = None,
) -> Replayed:
    """`changes` are settings, as `channel__codecs`, to try in place of those in force."""
    if path.suffix == SUFFIX:
        return _own(Recording.load(path, repository.vault.keyring), changes)
    recorded, settings = read_call(path, side, which, cut=True), overridden(settings, changes)
    if account:
        account = repository.existing(repository.number_of(account, settings.dialogue)).number
    call, digits_known = foreign.replay(
        recorded, settings, repository, Engines.load(settings.decision), account
    )
    notes = [_ending(call)]
    if not digits_known and any(
        isinstance(entry.action, Ask) and entry.action.digits is not None for entry in call.timeline
    ):
        notes.append(
            "The prompted digits are not in this recording, so the caller's were taken to be right."
        )
    if not account and not call.account:
        notes.append("If the recording begins at the PIN, name the account with --account.")
    if duration(recorded.caller) > LONGEST:
        notes.append(f"Only the first {LONGEST / 60:g} minutes were read: no call lasts longer.")
    return Replayed(call, recorded.caller, settings.dialogue, notes)


def note(repository: AccountRepository, by: str, replayed: Replayed, *, reveal: bool) -> None:
    """A replay can test a PIN or a voice, so it goes in the trail of each account it touched."""
    call = replayed.call
    numbers = {
        entry.action.account
        for entry in call.timeline
        if isinstance(entry.action, Verify | CheckCode)
    }

    def write(transaction: Transaction) -> None:
        for number in sorted(numbers | {call.account}):
            if number and transaction.account(number):
                transaction.note("replayed", number, outcome=call.outcome, revealed=reveal)

    repository.write(by, write)


def _own(recording: Recording, changes: Mapping[str, object]) -> Replayed:
    settings = overridden(own.settings_of(recording), changes)
    engines = Engines.load(settings.decision, neural="campp" in recording.verifiers)
    if engines.verifier.names != recording.verifiers:
        raise PorteroError(
            "this call was decided with CAM++, which is missing here; see `portero doctor`"
        )
    call, diverged = own.replay(recording, settings, engines)
    notes = [_ending(call)]
    if diverged and isinstance(call.timeline[-1].action, Ask):
        notes = ["The dialogue goes another way than it did, and the recording has no answer here."]
    if recording.normalisations is None:
        notes.append("An earlier release recorded this call, so it is judged as at a new site.")
    same = call.outcome == recording.outcome
    then = f"The call itself was {recording.outcome}{' too' if same else ''}"
    notes.append(f"{then}: {why(recording.verdict)}." if recording.verdict else f"{then}.")
    return Replayed(call, from_pcm(recording.pcm), settings.dialogue, notes)


def _ending(call: CallResult) -> str:
    outcome = call.outcome
    if outcome in (Outcome.GRANTED, Outcome.DENIED):
        return f"Outcome: {outcome}: {why(call.details)}."
    if reason := call.details.get("reason") and why(call.details):
        return f"Outcome: {outcome}, after an attempt that failed: {reason}."
    asked = [entry for entry in call.timeline if isinstance(entry.action, Ask)]
    if outcome is Outcome.INCOMPLETE and asked:
        how = "the recording ends" if asked[-1].event is Signal.HANG_UP else "the dialogue gave up"
        return f'Outcome: {outcome}: {how} at the question "{asked[-1].step}".'
    return f"Outcome: {outcome}."
