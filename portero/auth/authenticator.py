"""Does a dialogue's tasks, with the evidence from the caller's speech and the site's accounts."""

import hashlib

from portero.accounts.account import Account, Enrolment, Secret
from portero.accounts.call_accounts import AttemptRecord, CallAccounts, is_same_enrolment
from portero.accounts.erasure import erase
from portero.accounts.record import Details
from portero.auth.attempts import Attempts
from portero.auth.call_info import CallInfo
from portero.auth.evidence import Evidence
from portero.auth.progress import Progress
from portero.auth.services import Services
from portero.auth.voice_check import VoiceCheck
from portero.dialogs import actions
from portero.dialogs.events import Event, Found, Signal
from portero.engines.recognition import names
from portero.engines.speaker.voiceprint import pooled
from portero.languages.language import language

_CODE_SIGNALS = {
    "enrol": Signal.DONE,
    "reset": Signal.RESET,
    "occasion": Signal.OCCASION,
    None: Signal.REFUSED,
}


class Authenticator:
    def __init__(self, services: Services, info: CallInfo, progress: Progress) -> None:
        self._services, self._info, self._progress = services, info, progress
        self.accounts = CallAccounts(
            services.repository,
            info.id,
            info.caller,
            info.address,
            dict(info.references),
            webhook=bool(services.settings.webhook),
        )
        self.voice = VoiceCheck(services)
        self.attempts = Attempts(services, self.accounts, self.voice, progress)

    def hear(self, evidence: Evidence) -> None:
        """Even an answer that is asked for again has digits that a thief could use."""
        if evidence.recognition.readings:
            self._progress.fingerprints.append(evidence.freshness.fingerprint())

    def do(self, task: actions.Task, evidence: Evidence | None) -> Event | None:
        """`evidence` is of the answer that led to the task, if that was speech."""
        match task:
            case actions.FindName() if evidence:
                found = names.identify(evidence.posteriors, self._services.cohort.sample.names)
                return Found(found) if found else Signal.REFUSED
            case actions.CheckCode(account, code):
                purpose = self.accounts.check_code(account, code)
                self._progress.codes = {purpose: code} if purpose else {}
                return _CODE_SIGNALS[purpose]
            case actions.OpenAttempt(account, keyed_pin):
                self.attempts.open(account, evidence, keyed_pin)
                return None
            case actions.WithdrawPin():
                self.attempts.withdraw_pin()
                return None
            case actions.Verify() if evidence:
                return self.attempts.verify(task, evidence)
            case actions.RefuseConsent(account, code):
                self.accounts.refuse_consent(account, self._notice(code))
                return Signal.DONE
            case actions.KeepName() if evidence:
                self._progress.name = names.spelling(evidence.posteriors)
                return Signal.DONE
            case actions.CheckTake() if evidence:
                return _signal(self._keep_take(evidence))
            case actions.Enrol():
                return self._enrol(task)
            case actions.ChangePin(pin):
                return _signal(self._change_pin(pin))
            case actions.Erase():
                return _signal(self._erase())
        raise AssertionError(f"{type(task).__name__} needs speech")

    def _keep_take(self, evidence: Evidence) -> bool:
        progress, granted, take = self._progress, self._progress.granted, evidence.stats
        if granted is None:
            same = self.voice.is_like_earlier(take, progress.takes)
        elif enrolment := self.attempts.enrolment_of(granted):
            take = self.voice.stats_of(evidence, enrolment)
            same = self.voice.is_like_owner(granted.account, enrolment, take)
        else:
            same = True  # the account has changed, so the new PIN will be refused at the end
        if same:
            progress.takes.append(take)
        return same

    def _enrol(self, task: actions.Enrol) -> Event:
        progress, now = self._progress, self._services.repository.clock()
        enrolment = Enrolment(
            consented=now,
            language=task.language,
            pin=Secret.of(task.pin),
            name=progress.name,
            voiceprint=self.voice.enrol(progress.takes),
            first_fingerprints=tuple(progress.fingerprints),
            last_used=now,
            snr=round(pooled(progress.takes).snr, 1),
            caller=self.accounts.caller_alias(),
        )
        code = None if progress.consent else progress.codes.get("enrol", "")
        number = self.accounts.enrol(task.account, code, enrolment, self._notice(task.language))
        if number is None:
            return Signal.REFUSED
        progress.granted = AttemptRecord(account=number, pin=enrolment.pin)
        self._services.cohort.stale()
        return Signal.DONE if task.account else Found(number)

    def _change_pin(self, pin: str) -> bool:
        progress, granted = self._progress, self._progress.granted
        assert granted
        enrolment = self.attempts.enrolment_of(granted)
        return (
            enrolment is not None
            and self.voice.may_change_pin(granted.account, enrolment, progress.takes)
            and self.accounts.change_pin(
                granted, pin, progress.codes.get("reset"), progress.fingerprints
            )
        )

    def _erase(self) -> bool:
        services, granted = self._services, self._progress.granted
        assert granted

        def unchanged(account: Account) -> bool:
            return is_same_enrolment(account, granted) and not account.suspended

        erased = erase(
            services.repository,
            services.settings,
            self._info.id,
            granted.account,
            only_if=unchanged,
        )
        services.cohort.stale()
        return erased

    def _notice(self, code: str) -> Details:
        """What the caller was asked to agree to. An operator may have replaced the recording."""
        if self._progress.consent:
            return {"language": code, "wording": self._progress.consent}
        own = language(code, self._services.settings.dialogue.folder)
        recording = hashlib.sha256(own.recordings()["consent"].read_bytes()).hexdigest()
        return {
            "language": code,
            "wording": own.texts.get("consent"),
            "recording_sha256": recording,
        }


def _signal(done: bool) -> Signal:
    return Signal.DONE if done else Signal.REFUSED
